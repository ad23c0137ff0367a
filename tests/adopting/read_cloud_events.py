"""Reads messages with the official SDK, and prints the attributes and data of each."""

import json
import sys

from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from cloudevents.core.bindings.kafka import KafkaMessage, from_kafka_event
from cloudevents.core.base import BaseCloudEvent


def from_kafka(headers: dict[str, bytes | None], key: bytes, value: bytes) -> BaseCloudEvent:
    present = {name: text for name, text in headers.items() if text is not None}
    return from_kafka_event(KafkaMessage(present, key, value))


events = []
for message in json.loads(sys.argv[1]):
    body = message["body"].encode()
    if message["key"] is None:
        event = from_http_event(HTTPMessage(message["headers"], body))
    else:
        headers = {name: text and text.encode() for name, text in message["headers"].items()}
        event = from_kafka(headers, message["key"].encode(), body)
    attributes = [event.get_id(), event.get_source(), event.get_type(), event.get_subject()]
    events.append([*attributes, event.get_data()])
print(json.dumps(events))
