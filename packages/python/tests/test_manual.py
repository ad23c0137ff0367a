"""Follows the Python examples of the manual in an empty folder."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest
from support import REPOSITORY, Database, create_topic, eventually, produce
from test_webhook import SECRET, request

from outbox_contracts import Message

PAGES = ["docs/consumers.md", "docs/dispatcher.md", "packages/python/README.md"]
PAGE = "".join((REPOSITORY / name).read_text() for name in PAGES)
ID = str(uuid4())
PAYMENT = {"version": 1, "paymentId": ID, "amount": {"cents": 2**63 - 1, "currency": "EUR"}}
REFUND = PAYMENT | {"type": "PaymentRefunded", "entry": 2}
CAPTURE = PAYMENT | {"type": "PaymentCaptured", "entry": 1}
ORDER = {"type": "OrderPlaced", "version": 1, "orderId": ID, "customerId": ID, "totalCents": 7}


def blocks(language: str) -> list[str]:
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.skipif("TEST_KAFKA_BROKERS" not in os.environ, reason="it needs Kafka")
def test_the_page_builds_working_consumers(database: Database, tmp_path: Path) -> None:
    environment = os.environ | {
        "DATABASE_URL": database.url,
        "KAFKA_BROKERS": os.environ["TEST_KAFKA_BROKERS"],
        "OUTBOX_WEBHOOK_SECRET": SECRET,
    }

    def python(*arguments: str) -> str:
        command = [sys.executable, *arguments]
        run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    shutil.copytree(REPOSITORY / "schemas", tmp_path / "schemas")
    for code in blocks("python"):
        (tmp_path / code.split()[1]).write_text(code)
    for step in "".join(blocks("console")).split("$ python ")[1:]:
        command, _, shown = step.partition("\n")
        assert python(*command.split()) == shown
    for sql in blocks("sql"):
        database.connection.execute(sql)

    for topic, payloads in [("payment", [REFUND, CAPTURE]), ("order", [ORDER])]:
        create_topic(f"outbox.event.{topic}", partitions=1)
        for payload in payloads:
            message = Message(json.dumps(payload), id=uuid4(), headers={"tenant": "acme"})
            produce(f"outbox.event.{topic}", message)
    consumers = [
        subprocess.Popen([sys.executable, it], cwd=tmp_path, env=environment)
        for it in ("billing.py", "sales.py")
    ]
    effects = "SELECT cents::text FROM refunds UNION ALL SELECT tenant || ' ' || cents FROM sales"
    try:
        eventually(lambda: len(database.column(effects)) > 1 or any(it.poll() for it in consumers))
    finally:
        for consumer in consumers:
            consumer.terminate()
    assert [consumer.wait() for consumer in consumers] == [0, 0]
    assert database.column(effects) == [str(2**63 - 1), "acme 7"]

    calls = f"hook.receive({request()!r}, b'{{}}'), hook.receive({{}}, b'')"
    assert python("-c", f"import hook; print({calls})") == "204 401\n"
