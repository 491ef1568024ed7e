"""Produces each line of standard input. Line n goes to partition n % PARTITIONS at FIRST_TIMESTAMP_MS + n."""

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
for index, line in enumerate(sys.stdin.buffer):
    while True:
        try:
            producer.produce(topic, line[:-1], partition=index % partitions, timestamp=first_timestamp_ms + index)
            break
        except BufferError:
            producer.poll(0.05)
producer.flush()
