"""Makes, inspects and resets the table of small files that the compaction section works on."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, convert_to_deltalake
from pyarrow.fs import FileSelector, S3FileSystem

ROWS = """
select md5(i::text) event_id, timestamptz '2026-03-01 00:00:00Z' + to_milliseconds(i * 7) ts,
       (hash(i, 1) % 1000000)::bigint user_id, (hash(i, 2) % 50000)::bigint product_id,
       ['view', 'click', 'search', 'purchase'][(hash(i, 3) % 4)::int + 1] as event,
       'https://shop.example/p/' || hash(i, 2) % 50000 url, 'country-' || hash(i, 4) % 40 country,
       (hash(i, 5) % 100000) / 100 amount
from range($first, $last) t(i)
"""
DIGEST = """
select count(*) n, sum(user_id % 1000 * product_id) ids, sum(length(url) * ascii(event_id)) texts,
       sum(length(event) * length(country) * cast(round(amount * 100) as bigint)) amounts, max(ts) newest
from t
"""
FILES_PER_QUERY = 100
POINTS = 101

store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])


def make(location, files, rows_per_file):
    duckdb.execute("set timezone = 'UTC'")

    def write(file, rows):
        part = rows.slice(file % FILES_PER_QUERY * rows_per_file, rows_per_file)
        pq.write_table(part, f"{location.removeprefix('s3://')}/small-{file:05}.parquet", filesystem=store)

    with ThreadPoolExecutor(8) as pool:
        for first in range(0, files, FILES_PER_QUERY):
            last = min(first + FILES_PER_QUERY, files)
            span = {"first": first * rows_per_file, "last": last * rows_per_file}
            rows = pa.table(duckdb.execute(ROWS, span).arrow())
            list(pool.map(write, range(first, last), [rows] * FILES_PER_QUERY))
    convert_to_deltalake(location)
    return inspect(location)


def inspect(location):
    table = DeltaTable(location)
    adds = pa.table(table.get_add_actions(flatten=True))
    digest = pa.table(QueryBuilder().register("t", table).execute(DIGEST).read_all()).to_pylist()
    return {"files": len(adds), "bytes": sum(adds["size_bytes"].to_pylist()), "digest": str(digest)}


def skipping(location, columns):
    """For each column, the least share of files that statistics rule out, over points across its range."""
    adds = pa.table(DeltaTable(location).get_add_actions(flatten=True)).to_pydict()
    shares = []
    for column in columns:
        bounds = list(zip(adds[f"min.{column}"], adds[f"max.{column}"]))
        low, high = min(adds[f"min.{column}"]), max(adds[f"max.{column}"])
        points = [low + (high - low) * step // (POINTS - 1) for step in range(POINTS)]
        shares.append(min(sum(not a <= point <= b for a, b in bounds) for point in points) / len(bounds))
    return shares


def reset(location):
    """Back to version 0, so that every run starts from the same objects."""
    for entry in store.get_file_info(FileSelector(location.removeprefix("s3://"), recursive=True)):
        if entry.is_file and not entry.base_name.startswith(("small-", "0" * 20)):
            store.delete_file(entry.path)


action = {"make": make, "inspect": inspect, "skipping": skipping, "reset": reset}[sys.argv[1]]
print(json.dumps(action(*json.loads(sys.argv[2]))), flush=True)
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
