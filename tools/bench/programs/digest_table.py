"""Reads a table with delta-rs, and prints its columns, its row count and the sum of its rows' CRCs."""

import json
import os
import sys
from zlib import crc32

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

location, row_text_sql = sys.argv[1:]
table = DeltaTable(location)
rows = checksum = 0
for batch in QueryBuilder().register("t", table).execute(f"select {row_text_sql} from t"):
    texts = pa.record_batch(batch).column(0).to_pylist()
    rows += len(texts)
    checksum += sum(crc32(text.encode()) for text in texts)

columns = [field.name for field in table.schema().fields]
print(json.dumps({"columns": sorted(columns), "rows": rows, "checksum": checksum % 2**32}), flush=True)
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
