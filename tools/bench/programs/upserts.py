"""Makes, inspects and resets the table that the upsert section works on, and makes its batches."""

import json
import os
import sys

import duckdb
import pyarrow as pa
from confluent_kafka import Producer
from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake
from pyarrow.fs import FileSelector, S3FileSystem

COLUMNS = """
id::bigint id, version::bigint "version", md5(concat(id, '-', version)) token,
concat('customer-', hash(id) % 1000000, '@shop.example') email, 'country-' || hash(id, version) % 40 country,
(hash(id, version, 1) % 100000) / 100 balance
"""
# The order of the keys says nothing, so statistics rule out no file.
TABLE = f"select {COLUMNS} from (select i * 7919 % $rows id, 0 as version from range($rows) t(i))"
# About one key in twenty is new. A batch has no key twice, which MERGE would refuse.
BATCH = f"""select {COLUMNS} from (
  select distinct on (id) hash(i, $version) % ($rows * 21 // 20) id, $version as version, i
  from range(2 * $size) t(i) order by i limit $size)"""
DIGEST = """
select count(*) n, sum(id % 1000 * version) versions, sum(length(email) * ascii(token)) texts,
       sum(length(country) * cast(round(balance * 100) as bigint)) balances
from t
"""
FILE_BYTES = 64 * 2**20

store = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])


def make(location, rows, brokers, topic, batches, size, batch_file):
    write_deltalake(
        location,
        duckdb.execute(TABLE, {"rows": rows}).arrow(),
        configuration={"delta.enableDeletionVectors": "true"},
        target_file_size=FILE_BYTES,
        writer_properties=WriterProperties(compression="SNAPPY"),
    )
    changes = [
        pa.table(duckdb.execute(BATCH, {"rows": rows, "version": version, "size": size}).arrow()).combine_chunks()
        for version in range(1, batches + 1)
    ]
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, "batch.num.messages": size // 10 or 1})
    with pa.ipc.new_file(batch_file, changes[0].schema) as file:
        for batch in changes:
            file.write_table(batch)
            for row in batch.to_pylist():
                producer.produce(topic, json.dumps(row))
            producer.flush()
    return list(objects(location))


def objects(location):
    entries = store.get_file_info(FileSelector(location.removeprefix("s3://"), recursive=True))
    return {entry.path: entry.size for entry in entries if entry.is_file}


def inspect_and_reset(location, original):
    """Says what a run wrote, and takes it away, so that every run starts from the same objects."""
    table = DeltaTable(location)
    digest = pa.table(QueryBuilder().register("t", table).execute(DIGEST).read_all()).to_pylist()
    merges = sum(commit["operation"] == "MERGE" for commit in table.history())
    written = {path: size for path, size in objects(location).items() if path not in original}
    for path in written:
        store.delete_file(path)
    return {"merges": merges, "writtenBytes": sum(written.values()), "digest": str(digest)}


action = {"make": make, "inspect-and-reset": inspect_and_reset}[sys.argv[1]]
print(json.dumps(action(*json.loads(sys.argv[2]))), flush=True)
# The engine's native threads can abort an orderly shutdown.
os._exit(0)
