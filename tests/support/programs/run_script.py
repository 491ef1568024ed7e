"""Runs a script for python.ts, which describes the names that a script sees and how values cross."""

import datetime
import decimal
import json
import math
import os
import sys
from base64 import b64decode, b64encode

from readers import read_table, storage_options

MAX_SAFE_INTEGER = 2**53 - 1
DECODERS = {"$bigint": int, "$float": float, "$bytes": b64decode}


def decode(fields):
    if len(fields) == 1:
        [(tag, text)] = fields.items()
        if tag in DECODERS:
            return DECODERS[tag](text)
    return fields


def encode(value):
    match value:
        case int() if abs(value) > MAX_SAFE_INTEGER:
            return {"$bigint": str(value)}
        case float() if not math.isfinite(value):
            return {"$float": json.dumps(value)}
        case bytes():
            return {"$bytes": b64encode(value).decode()}
        case decimal.Decimal():
            return format(value, "f")
        case datetime.datetime() if value.tzinfo:
            return encode(value.astimezone(datetime.UTC).replace(tzinfo=None)) + "Z"
        case datetime.datetime():
            return value.isoformat(timespec="microseconds")
        case datetime.date():
            return value.isoformat()
        case dict():
            return {key: encode(item) for key, item in value.items()}
        case list() | tuple():
            return [encode(item) for item in value]
    return value


request = json.load(sys.stdin, object_hook=decode)
reply, sys.stdout = sys.stdout, sys.stderr
names = {"input": request.get("input"), "read_table": read_table, "storage_options": storage_options}
exec(compile(request["script"], "<script>", "exec"), names)
reply.write(json.dumps(encode(names.get("result"))))
reply.flush()
# The engines' native threads can abort an orderly shutdown.
os._exit(0)
