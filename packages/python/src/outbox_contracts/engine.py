"""Takes a message to its outcome, and then the parked messages that may follow it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from .drivers import AnyConnection
from .errors import (
    HandlerError,
    InboxFullError,
    NotMigratedError,
    Reject,
    UnavailableError,
    UnhandledError,
)
from .inbox import Answer, HandlerFailedError, Inbox, causes
from .message import Context, Message, Outcome, ParkedMessage, storable
from .routes import MAX_DETAIL_CHARS, Routes

# The most parked messages that one call tries. The rest stay marked as due.
RELEASE_STEP = 100
# Payloads can be a megabyte each.
RETRY_PAGE = 50
# A consumer starts with `retry_all`, so its other keys wait for these steps.
STEPS_AFTER_RETRY_ALL = 10
# A later message ends these, with nobody's help.
_WAITS = ("waiting", "awaiting-copy")

log = logging.getLogger("outbox_contracts")


@dataclass(frozen=True)
class Attempt:
    """How one try treats a message that it cannot apply. `None` leaves a limit to the inbox."""

    max_attempts: int | None
    max_parked: int | None
    stop_on_unhandled: bool = False
    audit: str | None = None
    request: int | None = None

    def of_parked(self, parked: ParkedMessage) -> "Attempt":
        return replace(self, stop_on_unhandled=False, request=parked.request)

    def last(self) -> "Attempt":
        return replace(self, max_attempts=1)


@dataclass(frozen=True)
class _Settled:
    outcome: Outcome
    failure: HandlerError | None
    next: ParkedMessage | None


class Engine:
    def __init__(self, inbox: Inbox, routes: Routes, attempt: Attempt) -> None:
        self.inbox = inbox
        self.routes = routes
        self.attempt = attempt
        self._started_with: list[str] | None = None

    async def dispatch(self, message: Message, attempt: Attempt) -> Outcome:
        await self._start()
        settled = await self._settle(message, attempt)
        outcome, failure = settled.outcome, settled.failure
        for _ in range(RELEASE_STEP):
            if (parked := settled.next) is None:
                break
            settled = await self._settle(parked.message, attempt.of_parked(parked))
            # Another version of the change may be applied in its place.
            if _are_copies(message.id, parked.message.id):
                outcome = settled.outcome
            failure = failure or settled.failure
        if failure:
            raise failure
        return outcome

    async def retry_requested(self) -> int:
        await self._start()
        reads = [{"type": name, "version": version} for name, version in self.routes.readable]
        parked = None
        for tried in range(RELEASE_STEP):
            parked = parked or _next(await self.inbox.call("release", reads))
            if parked is None:
                return tried
            settled = await self._settle(parked.message, self.attempt.of_parked(parked))
            if settled.failure:
                log.warning("will retry the parked message %s", parked.id, exc_info=settled.failure)
            parked = settled.next
        return RELEASE_STEP

    async def retry_all(self) -> int:
        await self.wait_for_migration(lambda: False)
        await self._start()
        attempt, after = replace(self.attempt.last(), audit="Dispatcher.retry_all"), 0
        while page := await self.parked(after, RETRY_PAGE, refused=True):
            for parked in page:
                # One handler may always lose its connection. A real outage fails the listing too.
                with suppress(UnavailableError):
                    await self._settle(parked.message, attempt.of_parked(parked))
            after = page[-1].id
        for _ in range(STEPS_AFTER_RETRY_ALL):
            with suppress(UnavailableError):
                if not await self.retry_requested():
                    break
        return int((await self.inbox.call("list", {"after": 0, "limit": 0}))["total"])

    async def parked(self, after: int, limit: int, refused: bool = False) -> list[ParkedMessage]:
        page = await self.inbox.call("list", {"after": after, "limit": limit, "refused": refused})
        return [_parked(row) for row in page["messages"]]

    async def retry(self, parked_id: int, action: str, reason: str) -> Outcome | None:
        if parked := _next(await self._repair(parked_id, action, reason)):
            return await self.dispatch(parked.message, self.attempt.last().of_parked(parked))
        # One with no event id stays as it is.
        found = await self.parked(parked_id - 1, 1)
        return next((Outcome("parked", it.reason) for it in found if it.id == parked_id), None)

    async def discard(self, parked_id: int, reason: str) -> bool:
        answer = await self._repair(parked_id, "discard", reason)
        await self.retry_requested()
        return bool(answer["ids"])

    async def wait_for_migration(self, is_stopped: Callable[[], bool]) -> None:
        """Returns once the inbox has this release's format. A later outage is waited out."""
        polls = 0
        while not is_stopped():
            try:
                return await self.inbox.check_format()
            except (NotMigratedError, UnavailableError) as error:
                if polls == 0 and isinstance(error, UnavailableError):
                    raise
                if polls % 30 == 0:
                    log.warning("waiting for the inbox's migration: %s", error)
            polls += 1
            await self.inbox.driver.sleep(1)

    async def _start(self) -> None:
        types = sorted({name for name, _ in self.routes.readable})
        if types != self._started_with:
            await self.inbox.check_format()
            await self.inbox.call("start", types)
            self._started_with = types

    async def _repair(self, parked_id: int, action: str, reason: str) -> Answer:
        request = {"action": action, "ids": [parked_id], "actor": self.inbox.consumer_id}
        return await self.inbox.call("repair", {**request, "reason": storable(reason)})

    async def _settle(self, message: Message, attempt: Attempt) -> _Settled:
        facts: dict[str, Any] = {}

        def stop_at(reason: str, detail: str) -> UnhandledError | None:
            # A consumer that stopped at a wait would never read the message that ends it.
            stops = attempt.stop_on_unhandled and reason not in _WAITS
            return UnhandledError(f"stopped at {message!r}: {reason}: {detail}") if stops else None

        async def park(db: AnyConnection, reason: str, detail: str) -> Answer:
            limits = {"max_attempts": attempt.max_attempts, "max_parked": attempt.max_parked}
            refusal = {"reason": reason, "detail": storable(detail, MAX_DETAIL_CHARS), **limits}
            return await self.inbox.ask(db, "park", facts, _row(message, attempt), refusal)

        async def claim(db: AnyConnection) -> Answer:
            nonlocal facts
            # A handler may change its event, so a second start decodes the message again.
            reading = self.routes.read(message)
            facts = reading.facts | ({"audit": attempt.audit} if attempt.audit else {})
            facts["request"] = attempt.request
            answer = await self.inbox.ask(db, "claim", facts)
            if answer["outcome"] == "apply":
                context = Context(
                    UUID(answer["id"]), message.headers, facts["key"], reading.metadata
                )
                calls = [partial(handler, db, event, context) for handler, event in reading.jobs]
                await self.inbox.run_handlers(db, calls)
            elif answer["outcome"] == "park" and not stop_at(answer["reason"], ""):
                return await park(db, answer["reason"], answer["detail"])
            return answer

        error = failure = None
        try:
            answer = await self.inbox.transact(claim)
        except HandlerFailedError as failed:
            error = failed.error
        if error is not None:
            reason = "rejected" if isinstance(error, Reject) else "failed"
            detail = ": ".join(f"{type(it).__name__}: {it}" for it in causes(error))
            stop = stop_at(reason, detail)
            if stop and reason == "rejected":
                raise stop from error
            answer = await self.inbox.transact(lambda db: park(db, reason, detail))
            if stop and answer["outcome"] == "parked":
                raise stop from error
            if answer["outcome"] == "retry":
                failure = HandlerError(f"the handler of event {message.id} failed: {detail}")
                failure.__cause__ = error
        match answer["outcome"]:
            case "apply":
                outcome = Outcome("applied")
            case "duplicate" | "stale" | "ignored" as status:
                outcome = Outcome(status)
            case "parked" | "retry":
                outcome = Outcome("parked", answer["reason"])
            case "full":
                raise InboxFullError(
                    f"the inbox `{self.inbox.table}` is full; retry or discard its parked "
                    "messages, or raise `max_parked`"
                )
            case _:
                raise stop_at(answer["reason"], answer["detail"]) or UnhandledError(answer)
        _log_outcome(message, outcome)
        return _Settled(outcome, failure, _next(answer))


def _log_outcome(message: Message, outcome: Outcome) -> None:
    what = f"event {message.id}" if message.id else "a message"
    if place := message.origin or message.topic:
        what += f" from {place}"
    if outcome.reason is None:
        log.debug("settled %s as %s", what, outcome.status)
    else:
        # The detail can quote the payload, so it stays out of the log.
        level = logging.DEBUG if outcome.reason in _WAITS else logging.WARNING
        log.log(level, "parked %s as %s", what, outcome.reason)


def _are_copies(one: UUID | None, other: UUID | None) -> bool:
    """Whether the ids are of one change. Those of its versions differ in one digit."""
    if one is None or other is None or one == other:
        return one is not None and one == other
    return one.version == 8 and one.hex.endswith("c0b") and (one.int ^ other.int) & ~0xF000 == 0


def _row(message: Message, attempt: Attempt) -> dict[str, Any]:
    return {
        "topic": message.topic,
        "origin": message.origin,
        "key": None if message.key is None else message.key.hex(),
        "headers": dict(message.headers),
        "payload": message.payload.hex(),
        "request": attempt.request,
    }


def _next(answer: Answer) -> ParkedMessage | None:
    return _parked(answer["next"]) if answer.get("next") else None


def _parked(row: dict[str, Any]) -> ParkedMessage:
    message = Message(
        bytes.fromhex(row["payload"]),
        headers=row["headers"],
        topic=row["topic"],
        key=None if row["key"] is None else bytes.fromhex(row["key"]),
        origin=row["origin"],
        id=row["id"],
    )
    parked_at = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=row["parked_at"])
    return ParkedMessage(
        row["parked_id"], row["reason"], row["detail"], parked_at, message, row["request"]
    )
