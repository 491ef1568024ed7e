"""A librdkafka producer, driven line by line from producers.ts. Arguments: TOPIC [SETTING=VALUE]..."""

import json
import sys
from base64 import b64decode
from functools import partial

from confluent_kafka import Producer

TIMEOUT_S = 60

topic, *settings = sys.argv[1:]
config = dict(setting.split("=", 1) for setting in settings)
producer = Producer({"queue.buffering.max.messages": 10_000_000} | config)
if "transactional.id" in config:
    producer.init_transactions(TIMEOUT_S)
offsets = []


def decode(field):
    return None if field == "-" else b64decode(field)


def note_delivery(index, error, message):
    if error:
        raise RuntimeError(error)
    offsets[index] = message.offset()


def send(partition, timestamp, key, value, *headers):
    producer.produce(
        topic,
        partition=int(partition),
        timestamp=int(timestamp),
        key=decode(key),
        value=decode(value),
        headers=[(decode(name).decode(), decode(data)) for name, data in zip(headers[::2], headers[1::2])],
        on_delivery=partial(note_delivery, len(offsets)),
    )
    offsets.append(None)


commands = {
    "flush": producer.flush,
    "begin": producer.begin_transaction,
    "commit": partial(producer.commit_transaction, TIMEOUT_S),
    "abort": partial(producer.abort_transaction, TIMEOUT_S),
}

for line in sys.stdin:
    command, *fields = line.rstrip("\n").split(" ")
    if command == "send":
        send(*fields)
    else:
        commands[command]()
        print(json.dumps(offsets), flush=True)
        offsets.clear()
