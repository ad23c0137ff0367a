"""`python -m outbox_contracts`. tests/cases runs `types` on every kind of Rust type."""

import copy
import importlib
import json
import os
import shutil
import subprocess
import sys
import threading
import tomllib
from collections.abc import Iterator
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any
from uuid import uuid4

import pytest
from support import REPOSITORY, Database, Noted, note, noted

import outbox_contracts as oc
from outbox_contracts.__main__ import main

ID = str(uuid4())
ORDER = {
    "channel": "kiosk",
    "customerId": ID,
    "lines": [{"quantity": 1, "sku": "tea", "unitCents": 2**53 + 1, "addedLater": [2**70]}],
    "orderId": ID,
    "placedAt": "2027-01-15T08:00:00.123456789+02:00",
    "total": {"cents": -(2**63), "currency": "EUR"},
}
CONSUMER = """
import outbox_contracts, models
events = outbox_contracts.Dispatcher("billing", "")
events.on(models.OrderPlacedV2)(lambda db, event: None)
events.upcast(models.OrderPlacedV1, models.OrderPlacedV2)(print)
events.on(models.PaymentRefundedV1)(lambda db, event: None)
events.ignore(models.OrderStatusChangedV1, models.PaymentCapturedV1)
"""
TYPES = ["types", "schemas", "--out", "models"]
CHECK = ["check", "consumer:events", "schemas"]
MANIFEST = ["manifest", "consumer:events", "--out", "billing.toml"]


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    shutil.copytree(REPOSITORY / "schemas", tmp_path / "schemas")
    (tmp_path / "consumer.py").write_text(CONSUMER)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    forget_modules()


def forget_modules() -> None:
    for name in [it for it in sys.modules if it.partition(".")[0] in ("models", "consumer")]:
        del sys.modules[name]
    importlib.invalidate_caches()


def run(*arguments: str) -> int:
    forget_modules()
    return main(list(arguments))


def edit(file: str, **block: object) -> None:
    path = Path("schemas", f"{file}.json")
    schema = json.loads(path.read_text())
    schema["x-outbox"] |= block
    path.write_text(json.dumps(schema))


def order(**changes: object) -> Any:
    model = importlib.import_module("models").OrderPlacedV2
    return oc.decode(model, json.dumps({"type": "OrderPlaced", "version": 2} | ORDER | changes))


def test_a_model_changes_no_value() -> None:
    assert run(*TYPES) == 0
    assert json.loads(copy.deepcopy(order()).model_dump_json(exclude_unset=True)) == ORDER
    assert (order().placed_at.microsecond, order().placed_at.nanosecond) == (123456, 789)
    for cents in ("7", 7.0, 2.0**53 + 2, 2**63, True):
        with pytest.raises(oc.DecodeError, match=r"total\.cents"):
            order(total={"cents": cents, "currency": "EUR"})
    for time in ("2027-01-15T08:00:00", "2027-01-15", "1800000000", 1_800_000_000):
        with pytest.raises(oc.DecodeError, match="placedAt"):
            order(placedAt=time)


def test_types_replaces_and_removes_only_its_own_files(capsys: pytest.CaptureFixture[str]) -> None:
    assert run(*TYPES) == 0
    Path("models/mine.py").write_text("")
    Path("schemas/order/OrderPlaced.v1.json").unlink()
    assert run(*TYPES) == 0
    assert Path("models/mine.py").exists() and not Path("models/order_placed_v1.py").exists()
    Path("models/__init__.py").write_text("mine = 1")
    assert run(*TYPES) == 2
    assert "__init__.py was not generated" in capsys.readouterr().err
    assert Path("models/__init__.py").read_text() == "mine = 1"


def test_types_with_check_writes_nothing_and_finds_every_change() -> None:
    check = [*TYPES, "--language=python", "--check"]
    assert run(*check) == 1 and not Path("models").exists()
    assert run(*TYPES) == 0 and run(*check) == 0
    module = Path("models/__init__.py")
    module.write_text(module.read_text(), "utf-8-sig", newline="\r\n")
    assert run(*check) == 0
    edit("order/OrderPlaced.v2", semver="2.1.0")
    assert run(*check) == 1
    assert run(*TYPES) == 0 and run(*check) == 0
    Path("schemas/order/OrderPlaced.v1.json").unlink()
    assert run(*check) == 1 and Path("models/order_placed_v1.py").exists()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{", "cannot read order/Bad.v1.json"),
        ('{"x-outbox": {"format": 1}}', "is damaged"),
        ('{"x-outbox": {"format": 99}}', "has format 99"),
    ],
)
def test_a_bad_contract_is_named(capsys: pytest.CaptureFixture[str], text: str, fault: str) -> None:
    Path("schemas/order/Bad.v1.json").write_text(text)
    assert run(*TYPES) == 2
    assert fault in capsys.readouterr().err and not Path("models").exists()


@pytest.mark.skipif("TEST_COMMAND" not in os.environ, reason="it needs the command")
def test_a_catalogue_gives_the_models_of_its_folder(capsys: pytest.CaptureFixture[str]) -> None:
    catalog = ["catalog", "--out=site", "--no-history", "--base-url=https://events.example.com"]
    subprocess.run([os.environ["TEST_COMMAND"], *catalog], check=True)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=".")) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            address = f"http://ann:secret@127.0.0.1:{server.server_port}"
            assert run("types", f"{address}/site/", "--out", "models") == 0
            assert run("types", address, "--out", "models") == 2
        finally:
            server.shutdown()
    assert "secret" not in capsys.readouterr().err
    assert run(*CHECK) == 0


@pytest.mark.parametrize("password", ["secret/x", "secret#x", "secret?x", "[secret"])
def test_a_password_that_breaks_its_address_is_not_shown(
    capsys: pytest.CaptureFixture[str], password: str
) -> None:
    assert run("types", f"http://ann:{password}@127.0.0.1", "--out", "models") == 2
    printed = capsys.readouterr().err
    assert "percent-encode" in printed and "secret" not in printed


def test_an_unknown_type_on_a_shared_topic_has_no_aggregate() -> None:
    def aggregate_of_an_unknown_type() -> object:
        assert run(*TYPES) == 0
        events = oc.Dispatcher("billing", "")
        events.on(importlib.import_module("models").PaymentRefundedV1)(lambda db, event: None)
        message = oc.Message('{"type": "New", "version": 1}', topic="outbox.event.payment")
        return events._engine.routes.read(message).facts["aggregate"]

    assert aggregate_of_an_unknown_type() == "payment"
    edit("order/OrderStatusChanged.v1", topic="outbox.event.payment")
    assert run(*CHECK) == 1
    assert aggregate_of_an_unknown_type() is None


def test_check_finds_stale_and_deprecated_models(capsys: pytest.CaptureFixture[str]) -> None:
    assert run(*TYPES) == run(*CHECK) == 0
    edit("payment/PaymentCaptured.v1", semver="1.1.0")
    assert run(*CHECK) == 0, "it is not read"
    edit("order/OrderPlaced.v2", semver="2.1.0")
    assert run(*CHECK) == 1
    assert "OrderPlaced v2: the model is not of the published" in capsys.readouterr().out
    assert run(*TYPES) == run(*CHECK) == 0
    edit("order/OrderPlaced.v2", key="customerId")
    assert run(*CHECK) == 1
    assert "both are 2.1.0, but their contents differ" in capsys.readouterr().out
    edit("payment/PaymentRefunded.v1", deprecated="")
    assert (run(*TYPES), run(*CHECK)) == (0, 1)
    assert "PaymentRefunded v1 is deprecated" in capsys.readouterr().out
    assert run("check", "consumer:missing", "schemas") == run(*CHECK[:2], "nowhere") == 2


def test_check_finds_what_would_be_parked(capsys: pytest.CaptureFixture[str]) -> None:
    def overlooked(handled: str, ignored: str = "", options: str = "") -> list[str]:
        Path("consumer.py").write_text(
            "from outbox_contracts import Dispatcher\nfrom models import *\n"
            f"events = Dispatcher('billing', '', {options})\n"
            f"events.on({handled})(lambda db, event: None)\nevents.ignore({ignored})\n"
        )
        code, lines = run(*CHECK), capsys.readouterr().out.splitlines()
        found = [line.partition(" comes on ")[0] for line in lines if " comes on " in line]
        assert code == (1 if found else 0)
        return found

    assert run(*TYPES) == 0
    both = ["OrderPlaced v1", "OrderStatusChanged v1"]
    assert overlooked("OrderPlacedV2") == both
    assert overlooked("OrderPlacedV2", options="topic_prefix='test.'") == both
    assert overlooked("OrderPlacedV2", options="ignore_other_types=True") == []
    assert overlooked("OrderPlacedV2", "OrderPlacedV1, OrderStatusChangedV1") == []
    assert overlooked("OrderStatusChangedV1", "OrderPlacedV1") == [], "it covers every version"
    edit("order/OrderPlaced.v1", retired=True)
    assert overlooked("OrderPlacedV2") == ["OrderStatusChanged v1"]


def test_the_manifest_follows_the_handlers(capsys: pytest.CaptureFixture[str]) -> None:
    path, kept = Path("billing.toml"), '# Ours.\nowner = "Finance"\n'
    approval = '[[approval]]\nfingerprint = "3f9a"\n'
    path.write_text(
        f'{kept}[[reads]]\nevent = "OrderPlaced"\nversions = [1, 9]\nfields = ["totalCents"]\n'
        f'[[reads]]\nevent = "Gone"\nversions = [1]\n{approval}'
    )
    assert (run(*TYPES), run(*CHECK, "--manifest", "billing.toml")) == (0, 1)
    printed = capsys.readouterr().out
    assert "Gone v1 is listed but not read" in printed
    assert "OrderPlaced v2 is read but not listed" in printed
    assert run(*MANIFEST) == run(*CHECK, "--manifest", "billing.toml") == 0
    assert path.read_text().startswith(kept) and approval in path.read_text()
    read = [
        {"event": "OrderPlaced", "versions": [2]},
        {"event": "PaymentRefunded", "versions": [1]},
    ]
    older = {"event": "OrderPlaced", "versions": [1], "fields": ["totalCents"]}
    assert tomllib.loads(path.read_text())["reads"] == [older, *read]

    edit("order/OrderPlaced.v1", retired=True)
    assert run(*TYPES) == run(*MANIFEST) == 0
    assert tomllib.loads(path.read_text())["reads"] == read


@pytest.mark.parametrize("before", [None, '[[reads]]\nevent = "PaymentRefunded"\nversions = [1]\n'])
def test_an_upcast_version_is_listed_until_it_is_taken_out(before: str | None) -> None:
    path = Path("billing.toml")

    def written() -> list[int]:
        assert run(*MANIFEST, "--owner=Finance") == run(*CHECK, "--manifest", str(path)) == 0
        reads = tomllib.loads(path.read_text())["reads"]
        return [number for it in reads if it["event"] == "OrderPlaced" for number in it["versions"]]

    if before:
        path.write_text(before)
    assert run(*TYPES) == 0
    assert written() == written() == [1, 2]
    path.write_text(path.read_text().replace("[1, 2]", "[2]"))
    assert written() == [2]
    path.unlink()
    edit("order/OrderPlaced.v1", retired=True)
    assert (run(*TYPES), written()) == (0, [2])


def test_sql_prints_a_working_inbox(database: Database, capsys: pytest.CaptureFixture[str]) -> None:
    assert run("sql") == 0
    assert capsys.readouterr().out == (REPOSITORY / "packages/inbox.sql").read_text()
    table = f"New_{uuid4().hex}.seen"
    for _ in range(2):
        assert run("sql", "--table", table) == 0
        database.connection.execute(capsys.readouterr().out)
    with oc.Dispatcher("billing", database.url, table=table) as events:
        events.on(Noted)(note)
        assert events.dispatch(noted("1")) == oc.Outcome("applied")
    assert run("sql", "--table", "a'b") == 2
    assert "cannot name an inbox" in capsys.readouterr().err
