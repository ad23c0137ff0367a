"""Transactions on the inbox: a call of its SQL functions, and the work that the answer asks for."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar

import psycopg

from .drivers import AnyConnection, Driver, is_idle
from .errors import FormatError, NotMigratedError, Reject, UnavailableError

T = TypeVar("T")
Answer = dict[str, Any]

FORMAT = 3
# How often a transaction starts again, for a rival or on another connection.
MAX_STARTS = 30
# The command's `migrate` takes the same lock.
MIGRATION_LOCK = 0x6F75_7462_6F78_6D67

_CONFLICTS = {"40001", "40P01"}
_LOCK_TIMEOUT = "55P03"
# Read-only, a full disk, no free connection, or a server that stops or starts.
_OUTAGES = {"25006", "53100", "53300", "57P01", "57P02", "57P03"}
# It fails if a handler hid a failed statement, after which COMMIT would roll back with no error.
# It also checks deferred constraints, so that a COMMIT which fails is never the message's fault.
_CHECK_WORK = "SET CONSTRAINTS ALL IMMEDIATE"
_END_SESSION = "SELECT pg_terminate_backend(pg_backend_pid())"
_TABLE = re.compile(r"(?:([\w-]{1,63})\.)?([\w-]{1,47})", re.ASCII)


class HandlerFailedError(Exception):
    """A handler's own failure, whose writes were rolled back."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _StartAgainError(Exception):
    """No fault of the message, and likely to pass at once."""


class Inbox:
    def __init__(self, driver: Driver, consumer_id: str, table: str) -> None:
        if not (found := _TABLE.fullmatch(table)):
            raise ValueError(
                f"{table!r} cannot name an inbox; write `table` or `schema.table` in letters, "
                "digits, `_` and `-`, with at most 47 for the table"
            )
        self.driver = driver
        self.consumer_id = consumer_id
        self.table = table
        self._schema, self._name = found[1] or "public", found[2]

    def _companion(self, suffix: str) -> str:
        return f'"{self._schema}"."{self._name}_{suffix}"'

    async def call(self, function: str, *documents: object) -> Answer:
        """Calls one function in a transaction of its own."""
        return await self.transact(lambda db: self.ask(db, function, *documents))

    async def ask(self, db: AnyConnection, function: str, *documents: object) -> Answer:
        arguments = "".join(f", ${at + 2}::text::jsonb" for at in range(len(documents)))
        sql = f"SELECT {self._companion(function)}({FORMAT}, $1::text{arguments})::text"
        parameters = [self.consumer_id, *map(json.dumps, documents)]
        answer: Answer = json.loads(await self.driver.execute(db, sql, parameters))
        if answer["outcome"] == "conflict":
            raise _StartAgainError("rival transactions keep winning")
        if answer["outcome"] == "read-only":
            # This always raises, as its connection ends. After a switchover, a new one can write.
            with suppress(psycopg.Error):
                await self.driver.execute(db, _END_SESSION)
            raise _StartAgainError("the database is read-only")
        return answer

    async def run_handlers(self, db: AnyConnection, calls: Iterable[Callable[[], object]]) -> None:
        """Tells a handler's own failure from one of the database that it only passed on."""
        try:
            for call in calls:
                await self.driver.finish(call())
                if is_idle(db):
                    raise RuntimeError("the handler ended the inbox's transaction")
            await self.driver.execute(db, _CHECK_WORK)
        except Reject as error:
            raise HandlerFailedError(error) from error
        except Exception as error:
            state = next(_states(error), None)
            if state in _CONFLICTS:
                raise _StartAgainError(str(error)) from error
            if state in _OUTAGES:
                raise self._unavailable(error) from error
            raise HandlerFailedError(error) from error

    async def transact(self, work: Callable[[AnyConnection], Awaitable[T]]) -> T:
        try:
            return await self._transact(work)
        except psycopg.Error as error:
            if isinstance(error, psycopg.ProgrammingError):
                with suppress(UnavailableError):
                    await self.check_format()  # The functions may be missing, or have changed.
            raise self._unavailable(error) from error

    async def _transact(self, work: Callable[[AnyConnection], Awaitable[T]]) -> T:
        for starts in range(MAX_STARTS):
            try:
                return await self._try_once(work)
            except (_StartAgainError, psycopg.errors.SerializationFailure) as error:
                cause = error
            # With no pause, a rival that is a step ahead can win every time.
            await self.driver.sleep(starts**2 / 4000)
        raise self._unavailable(cause) from cause

    async def _try_once(self, work: Callable[[AnyConnection], Awaitable[T]]) -> T:
        has_begun = False
        async with self.driver.connection() as db:
            try:
                async with self.driver.transaction(db):
                    has_begun = True
                    return await work(db)
            except HandlerFailedError as failure:
                # The connection may have been lost, and then the handler's error only says so.
                if not is_idle(db):
                    raise self._unavailable(failure.error) from failure.error
                raise
            except psycopg.OperationalError as error:
                if has_begun:
                    raise
                raise _StartAgainError(str(error)) from error  # It died while it was idle.

    async def _format(self, db: AnyConnection) -> int | None:
        table = self._companion("format")
        if await self.driver.execute(db, "SELECT to_regclass($1) IS NULL", [table]):
            return None
        return int(await self.driver.execute(db, f"SELECT coalesce(max(version), 0) FROM {table}"))

    async def check_format(self) -> None:
        try:
            found = await self._transact(self._format)
        except psycopg.Error as error:
            raise self._unavailable(error) from error
        way_out = "call `migrate()`, or run `outbox-contracts migrate --inbox-only`"
        if found is None:
            raise FormatError(f"the database has no inbox `{self.table}`; {way_out}")
        fault = f"the inbox `{self.table}` has format {found}, and this release reads {FORMAT}"
        if found < FORMAT:
            raise NotMigratedError(f"{fault}; {way_out}")
        if found > FORMAT:
            raise FormatError(f"{fault}; upgrade the package outbox-contracts")

    def schema_sql(self) -> str:
        # `CREATE SCHEMA IF NOT EXISTS` would need the right to create one even if it exists.
        return (
            "DO $do$ BEGIN\n"
            f"    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '{self._schema}') THEN\n"
            f'        CREATE SCHEMA "{self._schema}";\n'
            "    END IF;\n"
            "END $do$;\n\n"
        )

    def setup_sql(self) -> str:
        # The file is what `outbox-contracts sql --inbox-only` prints for the default table.
        sql = files(__package__).joinpath("inbox.sql").read_text("utf-8")
        return re.sub(
            r'("public"\.)?"inbox(?=["_])',
            lambda found: (f'"{self._schema}".' if found[1] else "") + f'"{self._name}',
            sql,
        )

    async def migrate(self) -> None:
        async def apply(db: AnyConnection) -> None:
            # At a higher level, it would not see what the lock's last holder created.
            await self.driver.execute(db, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            # A role that may not create tables can still start on an inbox that is up to date.
            if (await self._format(db) or 0) >= FORMAT:
                return
            await self.driver.execute(db, f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            # While it waits for a table's lock, running consumers wait behind it.
            await self.driver.execute(db, "SET LOCAL lock_timeout = '500ms'")
            await self.driver.execute(db, self.schema_sql())
            await self.driver.execute(db, self.setup_sql())

        for starts_left in reversed(range(MAX_STARTS)):
            try:
                await self._transact(apply)
                break
            except psycopg.Error as error:
                if not starts_left or error.sqlstate not in {_LOCK_TIMEOUT, *_CONFLICTS}:
                    raise self._unavailable(error) from error
            await self.driver.sleep(1)
        await self.check_format()

    def _unavailable(self, cause: Exception) -> UnavailableError:
        return UnavailableError(f"cannot use the inbox `{self.table}`: {cause}")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _states(error: Exception) -> Iterator[str]:
    return (it.sqlstate for it in causes(error) if isinstance(it, psycopg.Error) and it.sqlstate)
