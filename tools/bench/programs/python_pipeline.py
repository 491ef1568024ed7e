"""Kafka to Delta as a careful Python programmer would write it, tuned for records per CPU second.

No Python code runs per record, only `map` over C methods. Arrow parses JSON against a given schema, Polars
parses Avro, and one thread writes a batch while the next is read. Offsets are committed with the data, as
app transactions. It does less than Weir does: no consumer group, no CRC check, no dead letters.
"""

import gc
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from operator import itemgetter

import pyarrow as pa
import pyarrow.json
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition
from deltalake import (
    ColumnProperties,
    CommitProperties,
    DeltaTable,
    Transaction,
    WriterProperties,
    write_deltalake,
)

MESSAGES_PER_POLL = 1_000
REGISTRY_PREFIX_BYTES = 5
TIMESTAMP = pa.timestamp("us", "UTC")
TYPES = {
    "string": pa.string(),
    "long": pa.int64(),
    "int": pa.int32(),
    "double": pa.float64(),
    "decimal(12,2)": pa.decimal128(12, 2),
    "boolean": pa.bool_(),
    "timestamp": TIMESTAMP,
}
KAFKA_COLUMNS = [
    ("_kafka_topic", pa.string()),
    ("_kafka_partition", pa.int32()),
    ("_kafka_offset", pa.int64()),
    ("_kafka_timestamp", TIMESTAMP),
]


def type_of(spec):
    if isinstance(spec, str):
        return TYPES[spec]
    return pa.list_(type_of(spec[0])) if isinstance(spec, list) else pa.struct(fields_of(spec))


def fields_of(specs):
    return [(name, type_of(spec)) for name, spec in specs.items()]


job = json.loads(sys.argv[1])
topic = job["topic"]
value_schema = pa.schema(fields_of(job["columns"]))
table_schema = pa.schema([*value_schema, *KAFKA_COLUMNS])
parse_options = pyarrow.json.ParseOptions(explicit_schema=value_schema, unexpected_field_behavior="ignore")
read_options = pyarrow.json.ReadOptions(use_threads=False, block_size=16 << 20)
writer_properties = WriterProperties(
    compression=job["compression"].upper(),
    default_column_properties=ColumnProperties(dictionary_enabled=False, statistics_enabled="CHUNK"),
    column_properties={
        name: ColumnProperties(dictionary_enabled=True, statistics_enabled="CHUNK")
        for name in [*job["lowCardinality"], "_kafka_topic", "_kafka_partition"]
    },
)


def app_id(partition):
    return f"{job['name']}:{topic}:{partition}"


def last_offsets(rows):
    last = rows.group_by("_kafka_partition", use_threads=False).aggregate([("_kafka_offset", "max")])
    return dict(zip(last["_kafka_partition"].to_pylist(), last["_kafka_offset_max"].to_pylist()))


def parse_json(values):
    text = b"\n".join(values)
    return pyarrow.json.read_json(pa.BufferReader(text), read_options, parse_options), len(text)


def avro_long(number):
    zigzag, encoded = number << 1, bytearray()
    while zigzag > 127:
        encoded.append(zigzag & 127 | 128)
        zigzag >>= 7
    return bytes([*encoded, zigzag])


def parse_avro(values):
    """Bodies laid end to end are a block of an Avro file, which Polars reads without a Python object for each."""
    import polars

    bodies = list(map(itemgetter(slice(REGISTRY_PREFIX_BYTES, None)), values))
    block, schema, sync = b"".join(bodies), job["avroSchema"].encode(), bytes(16)
    header = [b"Obj\x01", avro_long(1), avro_long(11), b"avro.schema", avro_long(len(schema)), schema, avro_long(0), sync]
    file = b"".join([*header, avro_long(len(bodies)), avro_long(len(block)), block, sync])
    return polars.read_avro(BytesIO(file)).to_arrow().cast(value_schema), len(block) + REGISTRY_PREFIX_BYTES * len(bodies)


def decode(messages):
    """Returns the rows, and the size of their values."""
    if any(map(Message.error, messages)):
        raise RuntimeError(next(filter(None, map(Message.error, messages))))
    values, size = (parse_avro if "avroSchema" in job else parse_json)(map(Message.value, messages))
    times_ms = list(map(itemgetter(1), map(Message.timestamp, messages)))
    kafka_columns = [
        pa.repeat(topic, len(messages)),
        pa.array(list(map(Message.partition, messages)), pa.int32()),
        pa.array(list(map(Message.offset, messages)), pa.int64()),
        pa.array(times_ms, pa.int64()).cast(pa.timestamp("ms", "UTC")).cast(TIMESTAMP),
    ]
    return pa.table([*values.columns, *kafka_columns], schema=table_schema), size


def commit(table, rows):
    offsets = [Transaction(app_id(partition), offset) for partition, offset in last_offsets(rows).items()]
    write_deltalake(
        table,
        rows,
        mode="append",
        writer_properties=writer_properties,
        commit_properties=CommitProperties(app_transactions=offsets),
    )


def assign(consumer, table):
    """Resumes from the table's offsets. Returns how many records are waiting; the topic has no gaps."""
    positions, waiting = [], 0
    for partition in consumer.list_topics(topic, timeout=30).topics[topic].partitions:
        low, high = consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=30)
        last = table.transaction_version(app_id(partition))
        positions.append(TopicPartition(topic, partition, OFFSET_BEGINNING if last is None else last + 1))
        waiting += high - (low if last is None else last + 1)
    consumer.assign(positions)
    return waiting


def main():
    gc.disable()
    table = DeltaTable.create(job["location"], table_schema, mode="ignore", partition_by=job.get("partitionBy"))
    consumer = Consumer(
        {
            "bootstrap.servers": job["brokers"],
            "group.id": job["name"],
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            # By default, a full queue stalls fetching for a second.
            "fetch.queue.backoff.ms": 5,
            "fetch.wait.max.ms": 50,
            "queued.min.messages": 50_000,
        }
    )
    waiting = assign(consumer, table)
    chunks, size, writing = [], 0, None
    with ThreadPoolExecutor(1) as writer:
        while waiting > 0:
            messages = consumer.consume(min(waiting, MESSAGES_PER_POLL), timeout=1)
            if not messages:
                continue
            rows, values_size = decode(messages)
            chunks.append(rows)
            size += values_size
            waiting -= len(messages)
            if size >= job["batchBytes"] or waiting == 0:
                if writing:
                    writing.result()
                writing = writer.submit(commit, table, pa.concat_tables(chunks))
                chunks, size = [], 0
        if writing:
            writing.result()


main()
# Everything is committed, and an orderly shutdown would only add to this peer's time.
os._exit(0)
