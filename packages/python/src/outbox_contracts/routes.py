"""Reads a message by what a build handles and ignores, without touching the database."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from .contract import Contract, Event, contract_of
from .envelope import MAX_KEY_CHARS, Envelope, event_type, identify
from .errors import DecodeError
from .message import TYPE_HEADER, Context, Headers, Message, storable

# An error can quote the whole payload.
MAX_DETAIL_CHARS = 2000

Handler = Callable[[Any, Any, Context], object]
EventId = tuple[str, int]


@dataclass
class Reading:
    """What a build made of a message."""

    facts: dict[str, Any]
    """All that the inbox decides by."""
    jobs: list[tuple[Handler, BaseModel]] = field(default_factory=list)
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def refuse(self, reason: str, detail: str) -> None:
        self.facts.update(reason=reason, detail=storable(detail, MAX_DETAIL_CHARS))


@dataclass(frozen=True)
class Upcast:
    old: type[BaseModel]
    new: type[BaseModel]
    convert: Callable[[Any], BaseModel]


class Routes:
    def __init__(self, topic_prefix: str, ignore_other_types: bool, join_midstream: bool) -> None:
        self._topic_prefix = topic_prefix
        self._ignore_other_types = ignore_other_types
        self._join_midstream = join_midstream
        self._upcasts: dict[EventId, Upcast] = {}
        self._ignored: dict[EventId, Contract] = {}
        self.handlers: dict[EventId, list[tuple[type[BaseModel], Handler]]] = {}
        self.readable: dict[EventId, Contract] = {}
        """The events that reach a handler, as they are or converted."""

    def add_handler(self, model: type[BaseModel], handler: Handler) -> None:
        self.handlers.setdefault(contract_of(model).id, []).append((model, handler))
        self._list_readable()

    def add_upcast(self, upcast: Upcast) -> None:
        old, _ = contract_of(upcast.old), contract_of(upcast.new)
        if self._upcasts.setdefault(old.id, upcast) is not upcast:
            raise ValueError(f"{old} already has an upcast; remove one of the two")
        self._list_readable()

    def ignore(self, model: type[BaseModel]) -> None:
        self._ignored[contract_of(model).id] = contract_of(model)

    def _list_readable(self) -> None:
        models = [handlers[0][0] for handlers in self.handlers.values()]
        models += [upcast.old for old, upcast in self._upcasts.items() if self._upcasts_from(old)]
        self.readable = {contract_of(model).id: contract_of(model) for model in models}

    def _upcasts_from(self, event: EventId) -> list[Upcast]:
        """The conversions that lead to a handler. There are none if it has its own."""
        steps: list[Upcast] = []
        while event not in self.handlers:
            if event not in self._upcasts or self._upcasts[event] in steps:
                return []
            steps.append(self._upcasts[event])
            event = contract_of(steps[-1].new).id
        return steps

    def topics(self) -> list[str]:
        """Where each type has a topic, an ignored event is read too if a sequence counts it."""
        counted = filter(self._is_counted, self._ignored.values())
        return sorted({self._topic_prefix + it.topic for it in [*self.readable.values(), *counted]})

    def overlooks(self, contract: Contract) -> bool:
        """Whether the event comes on a topic that is read, and is neither handled nor ignored."""
        if self._ignore_other_types or self._topic_prefix + contract.topic not in self.topics():
            return False
        if any(name == contract.name for name, _ in self.readable):
            return contract.id not in self.readable and contract.id not in self._ignored
        return all(name != contract.name for name, _ in self._ignored)

    def read(self, message: Message) -> Reading:
        reading = Reading(
            {
                "id": str(message.id) if message.id else None,
                "type": None,
                "version": None,
                "aggregate": self._aggregate_of(message.topic),
                "key": storable(message.key, MAX_KEY_CHARS) if message.key else None,
            }
        )
        try:
            self._route(message, reading)
        except DecodeError as error:
            reading.refuse("undecodable", str(error))
        except Exception as error:  # A validator or an upcast is the user's code.
            reading.refuse("undecodable", f"{type(error).__name__}: {error}")
        return reading

    def _route(self, message: Message, reading: Reading) -> None:
        envelope = identify(message.payload, message.headers, self._known())
        name, version = event = envelope.name, envelope.version
        facts = reading.facts
        facts.update(type=storable(name, MAX_KEY_CHARS), version=version)
        if contract := self.readable.get(event):
            fault = self._place(contract, envelope, facts)
            jobs = self._jobs(envelope)
            if fault:
                raise DecodeError(fault)
            reading.jobs, reading.metadata = jobs, envelope.metadata(contract)
            return

        # Another version most likely has its key and its number in the same place.
        namesakes = (it for it in self._known() if it.name == name)
        if contract := self._ignored.get(event) or next(namesakes, None):
            self._place(contract, envelope, facts)
        else:
            self._place_unknown(message, envelope, facts)
        detail = f'no handler for "{name}" version {version}'
        if versions := [it.version for it in self.readable.values() if it.name == name]:
            if event in self._ignored:
                facts["ignored"] = "version"
            reading.refuse("newer-version" if version > max(versions) else "older-version", detail)
            return
        if not facts.get("counted"):  # Any other number means nothing without a handler.
            for key in ("sequence", "counted", "snapshot", "superseded_by", "join_midstream"):
                facts.pop(key, None)
        if contract:
            facts["ignored"] = "type"
            return
        if self._ignore_other_types:
            facts["ignored"] = "other-types"
        reading.refuse("unknown-type", detail)

    def _known(self) -> list[Contract]:
        return [*self.readable.values(), *self._ignored.values()]

    def _aggregate_of(self, topic: str | None) -> str | None:
        on_topic = [it for it in self._known() if self._topic_prefix + it.topic == topic]
        if len({it.aggregate for it in on_topic}) != 1 or on_topic[0].shares_topic:
            return None
        # A topic that is not named for its aggregate may carry others, which this build never saw.
        return on_topic[0].aggregate if on_topic[0].aggregate in on_topic[0].topic else None

    def _jobs(self, envelope: Envelope) -> list[tuple[Handler, BaseModel]]:
        event = envelope.name, envelope.version
        steps = self._upcasts_from(event)
        if not steps:
            return [(run, _validate(model, envelope)) for model, run in self.handlers[event]]
        value = _validate(steps[0].old, envelope)
        for step in steps:
            value = step.convert(value)
            if not isinstance(value, step.new):
                raise DecodeError(
                    f"the upcast of {contract_of(step.old)} returned no {step.new.__name__}"
                )
        handlers = self.handlers[contract_of(steps[-1].new).id]
        return [(handler, value.model_copy(deep=True)) for _, handler in handlers]

    def _counted_deltas(self) -> list[Contract]:
        return [it for it in self.readable.values() if it.kind == "delta" and it.sequence]

    def _is_counted(self, contract: Contract) -> bool:
        """Whether the event shares the counter of its aggregate's deltas."""
        return any(
            delta.aggregate == contract.aggregate
            and (contract.kind == "delta" or contract.sequence == delta.sequence)
            for delta in self._counted_deltas()
        )

    def _place(self, contract: Contract, envelope: Envelope, facts: dict[str, Any]) -> str | None:
        """Finds the event's aggregate, key and number, or says which of them is missing."""
        facts["aggregate"] = contract.aggregate
        if (key := envelope.key(contract)) is not None:
            facts["key"] = storable(key)
        if contract.sequence is None:
            return None
        if facts["key"] is None:
            return f"`{contract.key}` is missing or is not an aggregate's id"
        if (sequence := envelope.sequence(contract)) is None:
            return f"`{contract.sequence}` is missing or is not a signed 64-bit integer"
        facts.update(
            sequence=sequence,
            counted=self._is_counted(contract),
            snapshot=contract.kind == "snapshot",
            superseded_by=self._superseding(contract),
            join_midstream=self._join_midstream,
        )
        return None

    def _superseding(self, contract: Contract) -> list[str]:
        """A snapshot holds the deltas before it on its counter, but no other snapshot's state."""
        if contract.kind == "snapshot":
            return [contract.name]
        return [
            it.name
            for it in self.readable.values()
            if it.kind == "snapshot" and it.aggregate == contract.aggregate and self._is_counted(it)
        ]

    def _place_unknown(self, message: Message, envelope: Envelope, facts: dict[str, Any]) -> None:
        """Looks for the number where the deltas on the message's topic have theirs."""
        its_type = message.headers.get(TYPE_HEADER, envelope.name)

        def is_on_topic(contract: Contract) -> bool:
            by_type = contract.topic.replace(event_type(contract.layout, *contract.id), its_type)
            return message.topic in [self._topic_prefix + it for it in (contract.topic, by_type)]

        if facts["key"] is None:
            keys = map(envelope.key, [*filter(is_on_topic, self._known()), *self._known()])
            facts["key"] = next((storable(key) for key in keys if key is not None), None)
        numbers = map(envelope.sequence, filter(is_on_topic, self._counted_deltas()))
        sequence = next((number for number in numbers if number is not None), None)
        if sequence is not None and facts["key"] is not None:
            facts.update(
                sequence=sequence,
                counted=True,
                snapshot=False,
                superseded_by=[],
                join_midstream=self._join_midstream,
            )


def decode(model: type[Event], payload: bytes | str) -> Event:
    """Reads a whole payload as `model`, with no inbox. It raises `DecodeError`."""
    contract = contract_of(model)
    # A bare payload does not say what it is, so the caller's word is taken.
    headers = Headers({TYPE_HEADER: event_type(contract.layout, *contract.id)})
    envelope = identify(Message(payload).payload, headers, [contract])
    if (envelope.name, envelope.version) != contract.id:
        raise DecodeError(f"expected {contract}, found {envelope.name!r} v{envelope.version}")
    return _validate(model, envelope)


def _validate(model: type[Event], envelope: Envelope) -> Event:
    contract = contract_of(model)
    body = envelope.body(contract)
    try:
        # Without `strict`, Pydantic would take the string "7" or the float 7.0 for an integer.
        text = json.dumps(body, allow_nan=False)
        return model.model_validate_json(text, strict=True, by_alias=True, by_name=False)
    except ValueError as error:
        raise DecodeError(f"the payload does not fit {contract}: {error}") from error
