"""Holds a dispatcher's handlers against the published contracts."""

from pathlib import Path

from ..dispatcher import BaseDispatcher
from .published import read_contracts

_REGENERATE = "run `python -m outbox_contracts types` again"


def check_models(dispatcher: BaseDispatcher, source: str | Path) -> list[str]:
    """A sentence for each model that is behind its contract, or is deprecated and handled.

    There is also one for each contract that would be parked for want of a handler.
    A deprecated version that is upcast is fine: the consumer has moved, and can read old messages.
    """
    published = {it.contract.id: it.contract for it in read_contracts(source)}
    routes = dispatcher._engine.routes
    findings = []
    for event, own in sorted(routes.readable.items()):
        if (current := published.get(event)) is None:
            findings.append(f"{own} is read, but is not published")
            continue
        if (own.digest, own.shares_topic) != (current.digest, current.shares_topic):
            difference = (
                f"both are {own.semver}, but their contents differ"
                if own.semver == current.semver
                else f"it has {own.semver}, and the contract has {current.semver}"
            )
            findings.append(
                f"{own}: the model is not of the published contract ({difference}); {_REGENERATE}"
            )
        if (current.deprecated is not None or current.retired) and event in routes.handlers:
            note = f" ({current.deprecated})" if current.deprecated else ""
            state = "retired" if current.retired else "deprecated"
            findings.append(f"{own} is {state}{note}; handle a newer version, and upcast this one")
    return findings + [
        f"{it} comes on {it.topic}, where it can be parked and hold up its key; "
        "handle, upcast or ignore it"
        for it in published.values()
        if not it.retired and routes.overlooks(it)
    ]
