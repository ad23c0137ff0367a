"""Reads each message on stdin into its generated model, and writes the model out again."""

import importlib
import json
import sys

for payload in sys.stdin:
    envelope = json.loads(payload)
    name, version = envelope["type"], envelope["version"]
    aggregate = "order" if name.startswith("Order") else "payment"
    model = getattr(importlib.import_module(f"generated.{aggregate}.{name}_v{version}"), name)
    print(model.model_validate_json(payload, strict=True).model_dump_json(by_alias=True))
