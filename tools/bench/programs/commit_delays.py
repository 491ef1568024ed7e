"""Prints how long a table's rows took from their Kafka timestamp to the log entry that made them readable."""

import json
import os
import sys
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector, S3FileSystem

root, warm_up_seconds = sys.argv[1].removeprefix("s3://"), int(sys.argv[2])
store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
produced_us, delays_us = [], []
for entry in store.get_file_info(FileSelector(f"{root}/_delta_log")):
    if entry.extension != "json":
        continue
    for action in map(json.loads, store.open_input_stream(entry.path).read().splitlines()):
        if "add" in action:
            rows = pq.read_table(f"{root}/{unquote(action['add']['path'])}", columns=["_kafka_timestamp"], filesystem=store)
            times = rows.column(0).cast(pa.int64())
            produced_us.extend(times.chunks)
            delays_us.extend(pc.subtract(entry.mtime_ns // 1000, times).chunks)


def summary(delays):
    seconds = (value / 1e6 for value in pc.quantile(delays, [0.5, 0.99, 1]).to_pylist())
    return dict(zip(["median", "p99", "longest"], seconds))


produced, delays = pa.chunked_array(produced_us), pa.chunked_array(delays_us)
is_warm = pc.greater_equal(produced, pc.min(produced).as_py() + warm_up_seconds * 1_000_000)
print(json.dumps({"rows": len(delays), "warm": summary(delays.filter(is_warm)), "all": summary(delays)}), flush=True)
os._exit(0)
