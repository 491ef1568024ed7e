"""Kafka to Delta as a careful Python programmer would write it, tuned for records per CPU second.

No Python code runs per record, only `map` over C methods. Arrow parses the JSON against a given schema,
and one thread writes a batch while the next is read. Offsets are committed with the data, as app
transactions. It does less than Weir does: no consumer group, no CRC check, no dead letters.
"""

import gc
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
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
TIMESTAMP = pa.timestamp("us", "UTC")
TYPES = {
    "string": pa.string(),
    "long": pa.int64(),
    "int": pa.int32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "timestamp": TIMESTAMP,
}
KAFKA_COLUMNS = [
    ("_kafka_topic", pa.string()),
    ("_kafka_partition", pa.int32()),
    ("_kafka_offset", pa.int64()),
    ("_kafka_timestamp", TIMESTAMP),
]

job = json.loads(sys.argv[1])
topic = job["topic"]
value_schema = pa.schema([(name, TYPES[kind]) for name, kind in job["columns"].items()])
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


def decode(messages):
    """Returns the rows, and the size of their JSON."""
    if any(map(Message.error, messages)):
        raise RuntimeError(next(filter(None, map(Message.error, messages))))
    text = b"\n".join(map(Message.value, messages))
    values = pyarrow.json.read_json(pa.BufferReader(text), read_options, parse_options)
    times_ms = list(map(itemgetter(1), map(Message.timestamp, messages)))
    kafka_columns = [
        pa.repeat(topic, len(messages)),
        pa.array(list(map(Message.partition, messages)), pa.int32()),
        pa.array(list(map(Message.offset, messages)), pa.int64()),
        pa.array(times_ms, pa.int64()).cast(pa.timestamp("ms", "UTC")).cast(TIMESTAMP),
    ]
    return pa.table([*values.columns, *kafka_columns], schema=table_schema), len(text)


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
    table = DeltaTable.create(job["location"], table_schema, mode="ignore")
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
            rows, json_size = decode(messages)
            chunks.append(rows)
            size += json_size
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
