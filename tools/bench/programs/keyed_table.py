"""Writes the first files of an upsert-scaling table as the compactor would have left them, and sums the table up."""

import json
import os
import sys

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder
from pyarrow.fs import S3FileSystem

# For each kind of key: its SQL, and the rows of a full file (256 MiB) and of a row group (16 MiB of columns).
KEYS = {"long": ("i", 25_000_000, 700_000), "string": ("md5(i::varchar)", 10_000_000, 320_000)}
DIGEST = "select count(*) n, sum(version) versions, sum(amount % 1000) amounts from t"


def make(location, key_type, rows):
    store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
    key, file_rows, group_rows = KEYS[key_type]
    # The last three digits of `amount` are those of the row's number, and the rest does not compress.
    query = f"""select {key} id, 0::bigint "version", (hash(i) >> 11)::bigint * 1000 + i % 1000 amount
                from range($first, $end) t(i)"""
    files = []
    for start in range(0, rows, file_rows):
        end, name, writer, bounds = min(start + file_rows, rows), f"first-{start}.parquet", None, []
        path = f"{location.removeprefix('s3://')}/{name}"
        for first in range(start, end, group_rows):
            group = pa.table(duckdb.execute(query, {"first": first, "end": min(first + group_rows, end)}).arrow())
            writer = writer or pq.ParquetWriter(path, group.schema, store, compression="zstd", use_dictionary=["version"])
            writer.write_table(group, group_rows)
            bounds += pc.min_max(group["id"]).as_py().values()
        writer.close()
        stats = {"numRecords": end - start, "minValues": {"id": min(bounds)}, "maxValues": {"id": max(bounds)}}
        files.append({"path": name, "size": store.get_file_info(path).size, "stats": json.dumps(stats)})
    return files


def digest(location):
    [row] = pa.table(QueryBuilder().register("t", DeltaTable(location)).execute(DIGEST).read_all()).to_pylist()
    return list(row.values())


print(json.dumps({"make": make, "digest": digest}[sys.argv[1]](*json.loads(sys.argv[2]))), flush=True)
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
