"""Produces the lines of a file, round and round, at a steady rate. Prints how many, and in how many seconds."""

import json
import sys
import time
from itertools import cycle, islice

from confluent_kafka import Producer

TICKS_PER_SECOND = 100

brokers, topic, path = sys.argv[1:4]
rate, seconds = map(int, sys.argv[4:6])
values = cycle(open(path, "rb").read().splitlines())
producer = Producer(
    {"bootstrap.servers": brokers, "enable.idempotence": True, "linger.ms": 10, "delivery.report.only.error": True, "queue.buffering.max.messages": 2_000_000}
)
per_tick, ticks = rate // TICKS_PER_SECOND, seconds * TICKS_PER_SECOND
started = time.monotonic()
for tick in range(ticks):
    time.sleep(max(0, started + tick / TICKS_PER_SECOND - time.monotonic()))
    for value in islice(values, per_tick):
        producer.produce(topic, value)
    producer.poll(0)
producer.flush()
print(json.dumps({"records": per_tick * ticks, "seconds": time.monotonic() - started}))
