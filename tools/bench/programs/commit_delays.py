"""Prints how long a table's rows took from their Kafka timestamp to the log entry that made them readable."""

import json
import os
import sys
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector, S3FileSystem

root = sys.argv[1].removeprefix("s3://")
store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
delays_us = []
for entry in store.get_file_info(FileSelector(f"{root}/_delta_log")):
    if entry.extension != "json":
        continue
    for action in map(json.loads, store.open_input_stream(entry.path).read().splitlines()):
        if "add" in action:
            rows = pq.read_table(f"{root}/{unquote(action['add']['path'])}", columns=["_kafka_timestamp"], filesystem=store)
            delays_us.extend(pc.subtract(entry.mtime_ns // 1000, rows.column(0).cast(pa.int64())).chunks)

delays = pa.chunked_array(delays_us)
median, p99, longest = (value / 1e6 for value in pc.quantile(delays, [0.5, 0.99, 1]).to_pylist())
print(json.dumps({"rows": len(delays), "median": median, "p99": p99, "longest": longest}), flush=True)
os._exit(0)
