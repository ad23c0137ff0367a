"""Applies each event once, on the same tables as the Rust inbox.

It does not order events by their sequence, so it suits handlers whose effects commute.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from uuid import UUID

from psycopg import Connection
from psycopg.rows import class_row
from pydantic import BaseModel, ValidationError

FORMAT = 1
MAX_DETAIL_CHARS = 2000

Event = TypeVar("Event", bound=BaseModel)


@dataclass(frozen=True)
class Message:
    """A delivery, with the columns that `inbox_parked` keeps of it."""

    event_id: UUID | None
    topic: str | None
    origin: str | None
    key: bytes | None
    payload: bytes


class Envelope(BaseModel):
    type: str
    version: int


class UnhandledError(Exception):
    """The message must be parked."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail.replace("\0", "\ufffd")[:MAX_DETAIL_CHARS])
        self.reason = reason


def decode(model: type[Event], payload: bytes) -> Event:
    try:
        # Without `strict`, Pydantic would take the string "7" for an integer.
        return model.model_validate_json(payload, strict=True)
    except ValidationError as error:
        raise UnhandledError("undecodable", str(error)) from error


class Dispatcher:
    """Maps type and version to a handler. Types with no handler at all are ignored."""

    def __init__(self, db: Connection, consumer_id: str) -> None:
        if not db.autocommit:
            raise ValueError("connect with autocommit=True, so that each transaction commits")
        if db.execute("SELECT FROM inbox_format WHERE version > %s", [FORMAT]).rowcount:
            raise ValueError(f"the inbox's format is newer than {FORMAT}; upgrade this consumer")
        self._db = db
        self._consumer_id = consumer_id
        self._routes: dict[tuple[str, int], Callable[[bytes], None] | None] = {}

    def on(
        self,
        name: str,
        version: int,
        model: type[Event],
        handler: Callable[[Connection, Event], None],
    ) -> None:
        self._routes[name, version] = lambda payload: handler(self._db, decode(model, payload))

    def ignore(self, name: str, version: int) -> None:
        self._routes[name, version] = None

    def dispatch(self, message: Message) -> str:
        """Returns the outcome once it is committed. If this raises, deliver the message again."""
        try:
            with self._db.transaction():
                return self._apply(message)
        except UnhandledError as unhandled:
            with self._db.transaction():
                # Another build may have applied it. A parked copy would outlive that record.
                if message.event_id and not self._claim(message.event_id, "applied"):
                    self._unpark(message.event_id)
                    return "duplicate"
                self._park(message, unhandled)
            return f"parked ({unhandled.reason})"

    def retry_parked(self) -> None:
        with self._db.cursor(row_factory=class_row(Message)) as cursor:
            parked = cursor.execute(
                "SELECT event_id, topic, origin, key, payload FROM inbox_parked"
                " WHERE consumer_id = %s AND event_id IS NOT NULL ORDER BY id",
                [self._consumer_id],
            ).fetchall()
        for message in parked:
            self.dispatch(message)

    def _apply(self, message: Message) -> str:
        if message.event_id is None:
            raise UnhandledError("missing-id", "the header `id` is missing or is not a UUID")
        handler = self._route(decode(Envelope, message.payload))
        outcome = "applied" if handler else "ignored"
        if not self._claim(message.event_id, outcome):
            outcome = "duplicate"
        elif handler:
            handler(message.payload)
        # Coming last, this also raises if the handler hid a failed statement.
        self._unpark(message.event_id)
        return outcome

    def _claim(self, event_id: UUID, outcome: str) -> bool:
        claim = self._db.execute(
            "INSERT INTO inbox (consumer_id, event_id, outcome) VALUES (%s, %s, %s)"
            " ON CONFLICT (consumer_id, event_id)"
            " DO UPDATE SET outcome = excluded.outcome, processed_at = now()"
            " WHERE inbox.outcome = 'ignored'",
            [self._consumer_id, event_id, outcome],
        )
        return claim.rowcount == 1

    def _unpark(self, event_id: UUID) -> None:
        self._db.execute(
            "DELETE FROM inbox_parked WHERE consumer_id = %s AND event_id = %s",
            [self._consumer_id, event_id],
        )

    def _route(self, envelope: Envelope) -> Callable[[bytes], None] | None:
        route = (envelope.type, envelope.version)
        versions = [version for name, version in self._routes if name == envelope.type]
        if versions and route not in self._routes:
            reason = "newer-version" if envelope.version > max(versions) else "older-version"
            raise UnhandledError(reason, f"no handler for {envelope.type} v{envelope.version}")
        return self._routes.get(route)

    def _park(self, message: Message, unhandled: UnhandledError) -> None:
        self._db.execute(
            "DELETE FROM inbox WHERE consumer_id = %s AND event_id = %s",
            [self._consumer_id, message.event_id],
        )
        self._db.execute(
            "INSERT INTO inbox_parked"
            " (consumer_id, reason, detail, event_id, topic, origin, key, payload)"
            " VALUES (%s, %s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [
                self._consumer_id,
                unhandled.reason,
                str(unhandled),
                message.event_id,
                message.topic,
                message.origin,
                message.key,
                message.payload,
            ],
        )
