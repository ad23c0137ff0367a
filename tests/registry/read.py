"""Prints the messages of a topic as Confluent's deserializer reads and validates them."""

import json
import sys

from confluent_kafka import Consumer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

registry, brokers, topic, count = sys.argv[1:]
deserialize = JSONDeserializer(None, schema_registry_client=SchemaRegistryClient({"url": registry}))
consumer = Consumer(
    {"bootstrap.servers": brokers, "group.id": topic, "auto.offset.reset": "earliest"}
)
consumer.subscribe([topic])
for record in consumer.consume(int(count), 120):
    context = SerializationContext(topic, MessageField.VALUE, record.headers())
    print(json.dumps(deserialize(record.value(), context)))
consumer.close()
