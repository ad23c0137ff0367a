"""Creating the inbox, and opening those of earlier releases."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from psycopg.conninfo import make_conninfo
from support import REPOSITORY, Database, Noted, note, noted

import outbox_contracts as oc


@pytest.mark.skipif("TEST_COMMAND" not in os.environ, reason="it needs the command")
@pytest.mark.parametrize("table", ["public.inbox", "inbox.seen-events"])
def test_the_packaged_sql_is_what_the_command_prints(tmp_path: Path, table: str) -> None:
    schema, name = table.split(".")
    settings = f"[database]\nschema = '{schema}'\ninbox-table = '{name}'"
    (tmp_path / "outbox.toml").write_text(settings)
    command = [os.environ["TEST_COMMAND"], "sql", "--inbox-only"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    # `migrate` creates a missing schema itself.
    printed = re.sub(r"DO .*\n.*pg_namespace.*\n.*CREATE SCHEMA.*\n.*\n.*\n\n", "", printed)
    packaged = oc.Dispatcher("billing", "", table=table)._engine.inbox.setup_sql()
    is_current = packaged == printed
    assert is_current, "write inbox.sql again, as packages/python/README.md says"


def test_an_editable_install_has_the_sql(tmp_path: Path) -> None:
    shutil.copy(REPOSITORY / "packages/inbox.sql", tmp_path)
    left_out = shutil.ignore_patterns(".*", "inbox.sql")
    package = shutil.copytree(REPOSITORY / "packages/python", tmp_path / "python", ignore=left_out)
    build = "import hatchling.build; hatchling.build.build_editable('..')"
    subprocess.run([sys.executable, "-c", build], cwd=package, check=True)
    command = [sys.executable, "-m", "outbox_contracts", "sql"]
    printed = subprocess.check_output(command, cwd=package / "src")
    assert printed == (tmp_path / "inbox.sql").read_bytes()


@pytest.mark.parametrize("level", [r"read\ committed", "serializable"])
def test_instances_can_create_the_inbox_and_its_schema_at_once(
    database: Database, level: str
) -> None:
    database.url = make_conninfo(database.url, options=f"-c default_transaction_isolation={level}")
    database.table = f"new_{database.table}"
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: database.dispatcher().close(), range(3)))
    assert database.column(f"SELECT version FROM {database.table}_format") == [3]


def test_a_missing_inbox_and_a_newer_one_are_named(database: Database) -> None:
    with oc.Dispatcher("billing", database.url, table=database.table) as events:
        with pytest.raises(oc.FormatError, match="has no inbox"):
            events.dispatch(noted("1"))
        events.migrate()
        database.connection.execute("INSERT INTO inbox_format VALUES (4)")
        for call in (events.migrate, events.retry_requested):
            with pytest.raises(oc.FormatError, match=r"has format 4.*upgrade"):
                call()
    with pytest.raises(ValueError, match="cannot name an inbox"):
        oc.Dispatcher("billing", "", table='in"box')


@pytest.mark.parametrize("stored_format", [1, 2])
def test_an_inbox_of_an_older_format_opens_whole(database: Database, stored_format: int) -> None:
    """Its parked messages have no type, key or position beside them."""
    db = database.connection
    with oc.Dispatcher("analytics", database.url, table=database.table) as events:
        events.on(Noted)(note)
        db.execute((REPOSITORY / "tests/inbox/format-1.sql").read_text())
        if stored_format == 2:
            db.execute(events._engine.inbox.setup_sql().partition("-- The inbox, format 3")[0])
        assert database.column("SELECT max(version) FROM inbox_format") == [stored_format]
        applied, ignored, parked = noted("applied"), noted("ignored"), noted("parked")
        for message, outcome in [(applied, "applied"), (ignored, "ignored")]:
            db.execute(
                "INSERT INTO inbox (consumer_id, event_id, outcome) VALUES ('analytics', %s, %s)",
                [message.id, outcome],
            )
        for row in [
            ("newer-version", parked.id, "account[0]@1", b"a", parked.payload),
            ("missing-id", None, "account[0]@2", b"\xff", b"\xff\0"),
        ]:
            db.execute(
                "INSERT INTO inbox_parked"
                " (consumer_id, detail, topic, reason, event_id, origin, key, payload)"
                " VALUES ('analytics', '', 'account', %s, %s, %s, %s, %s)",
                row,
            )

        with pytest.raises(oc.NotMigratedError):
            events.dispatch(applied)
        events.migrate()
        assert events.dispatch(applied) == oc.Outcome("duplicate")
        assert events.dispatch(noted("new")) == oc.Outcome("parked", "waiting")
        assert events.retry_all() == 1
        assert events.dispatch(ignored) == oc.Outcome("applied")
        assert [it.message.payload for it in events.parked()] == [b"\xff\0"]
    assert database.effects() == ["parked", "new", "ignored"]
