"""What a model knows of its contract."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

Event = TypeVar("Event", bound=BaseModel)
Layout = Mapping[str, Any]

FLAT: Layout = {"type": "{type}", "version": "{version}", "...": "{data}"}


@dataclass(frozen=True, kw_only=True)
class Contract:
    """A contract's `x-outbox` block, with its envelope spelt as a layout."""

    name: str
    version: int
    aggregate: str
    topic: str
    shares_topic: bool = False
    """Whether another aggregate is published on the same topic."""
    key: str
    kind: Literal["delta", "snapshot"] = "delta"
    sequence: str | None = None
    layout: Layout = field(default_factory=lambda: FLAT, hash=False)
    type_header: str | None = None
    semver: str | None = None
    deprecated: str | None = None
    retired: bool = False
    digest: str | None = None
    """Of the published file that the model was generated from."""

    def bind(self, model: type[Event]) -> type[Event]:
        """Declares that `model` holds this event's own fields. It works as a decorator."""
        setattr(model, "__contract__", self)  # noqa: B010
        return model

    @property
    def id(self) -> tuple[str, int]:
        return self.name, self.version

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"


def contract_of(model: type[BaseModel]) -> Contract:
    """The name, version, topic and envelope of a generated model."""
    contract = getattr(model, "__contract__", None)
    if not isinstance(contract, Contract):
        raise TypeError(
            f"{model!r} is no event; generate it with `python -m outbox_contracts types`"
        )
    return contract
