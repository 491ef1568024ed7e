"""Produces the values on standard input, each of which follows its length in four bytes.

Value n goes to partition n % PARTITIONS at FIRST_TIMESTAMP_MS + n.
"""

import sys

from confluent_kafka import Producer

brokers, topic, codec = sys.argv[1:4]
partitions, first_timestamp_ms = map(int, sys.argv[4:6])


def fail(error, _message):
    raise RuntimeError(error)


producer = Producer(
    {
        "bootstrap.servers": brokers,
        "compression.type": codec,
        "enable.idempotence": True,
        "linger.ms": 100,
        "delivery.report.only.error": True,
        "on_delivery": fail,
    }
)
read = sys.stdin.buffer.read
for index, length in enumerate(iter(lambda: read(4), b"")):
    value = read(int.from_bytes(length))
    while True:
        try:
            producer.produce(topic, value, partition=index % partitions, timestamp=first_timestamp_ms + index)
            break
        except BufferError:
            producer.poll(0.05)
producer.flush()
