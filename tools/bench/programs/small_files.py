"""Makes, inspects and resets the tables of small files that the compaction and z-order sections work on."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, Schema
from deltalake.transaction import AddAction, create_table_with_add_actions
from pyarrow.fs import FileSelector, S3FileSystem

ROWS = """
select md5(i::text) event_id, timestamptz '2026-03-01 00:00:00Z' + to_milliseconds(i * 7) ts,
       (hash(i, 1) % 1000000)::bigint user_id, (hash(i, 2) % 50000)::bigint product_id,
       ['view', 'click', 'search', 'purchase'][(hash(i, 3) % 4)::int + 1] as event,
       'https://shop.example/p/' || hash(i, 2) % 50000 url, 'country-' || hash(i, 4) % 40 country,
       (hash(i, 5) % 100000) / 100 amount, (i // $rows_per_shop)::int shop
from range($first, $last) t(i)
"""
FILES_PER_QUERY = 100
POINTS = 101
FIRST_COMMIT = f"{0:020}.json"

store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
duckdb.execute("set timezone = 'UTC'")


def make(location, files, rows_per_file, partitions):
    """A table of one partition is not partitioned."""
    files_per_shop = files // partitions
    partition_by = ["shop"] if partitions > 1 else []

    def write(file, rows):
        part = rows.slice(file % FILES_PER_QUERY * rows_per_file, rows_per_file).drop_columns(partition_by)
        values = {name: str(file // files_per_shop) for name in partition_by}
        path = "".join(f"{name}={value}/" for name, value in values.items()) + f"small-{file:05}.parquet"
        buffer, footers = pa.BufferOutputStream(), []
        pq.write_table(part, buffer, metadata_collector=footers)
        content = buffer.getvalue()
        with store.open_output_stream(f"{folder_of(location)}/{path}") as stream:
            stream.write(content)
        return AddAction(path, content.size, values, int(time.time() * 1000), True, stats_of(footers[0]))

    adds, digest = [], 0
    with ThreadPoolExecutor(8) as pool:
        for first in range(0, files, FILES_PER_QUERY):
            last = min(first + FILES_PER_QUERY, files)
            span = {"first": first * rows_per_file, "last": last * rows_per_file}
            rows = pa.table(duckdb.execute(ROWS, {**span, "rows_per_shop": files_per_shop * rows_per_file}).arrow())
            rows = rows if partition_by else rows.drop_columns("shop")
            digest += digest_of(rows)
            adds += pool.map(write, range(first, last), [rows] * FILES_PER_QUERY)
    create_table_with_add_actions(location, Schema.from_arrow(rows.schema), adds, partition_by=partition_by)
    return {"files": files, "bytes": sum(add.size for add in adds), "digest": str(digest)}


def stats_of(footer):
    group = footer.row_group(0)
    chunks = {chunk.path_in_schema: chunk.statistics for chunk in map(group.column, range(group.num_columns))}
    stats = {
        "numRecords": footer.num_rows,
        "minValues": {name: each.min for name, each in chunks.items()},
        "maxValues": {name: each.max for name, each in chunks.items()},
        "nullCount": {name: each.null_count for name, each in chunks.items()},
    }
    return json.dumps(stats, default=lambda moment: moment.isoformat(timespec="milliseconds"))


def digest_of(rows):
    """The sum of a hash of each whole row."""
    columns = ", ".join(sorted(rows.schema.names))
    return duckdb.from_arrow(rows).aggregate(f"sum(hash({columns}))").fetchone()[0]


def inspect(location):
    table = DeltaTable(location)
    adds = pa.table(table.get_add_actions(flatten=True))
    rows = pa.RecordBatchReader.from_stream(QueryBuilder().register("t", table).execute("select * from t"))
    log = store.get_file_info(FileSelector(f"{folder_of(location)}/_delta_log"))
    return {
        "files": len(adds),
        "bytes": sum(adds["size_bytes"].to_pylist()),
        "digest": str(digest_of(rows)),
        "commits": table.version(),
        "newLogBytes": sum(entry.size for entry in log if entry.is_file and entry.base_name != FIRST_COMMIT),
    }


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
    for entry in store.get_file_info(FileSelector(folder_of(location), recursive=True)):
        if entry.is_file and not entry.base_name.startswith(("small-", FIRST_COMMIT)):
            store.delete_file(entry.path)


def folder_of(location):
    return location.removeprefix("s3://")


action = {"make": make, "inspect": inspect, "skipping": skipping, "reset": reset}[sys.argv[1]]
print(json.dumps(action(*json.loads(sys.argv[2]))), flush=True)
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
