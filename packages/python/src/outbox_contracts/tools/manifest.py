"""Derives a consumer's manifest from its handlers. All else in the file is kept."""

from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..dispatcher import BaseDispatcher
from ..routes import EventId
from .files import ToolError, write_atomically

FORMAT = 1


def check_manifest(dispatcher: BaseDispatcher, path: Path) -> list[str]:
    """A sentence for each version that only one of the dispatcher and the manifest has."""
    listed = _listed(_read(path), path)
    wanted = _wanted(dispatcher, listed)
    faults = [(it, "is read but not listed") for it in wanted - listed]
    faults += [(it, "is listed but not read") for it in listed - wanted]
    return [
        f"{path}: {name} v{version} {fault}; run `python -m outbox_contracts manifest`"
        for (name, version), fault in sorted(faults)
    ]


def write_manifest(dispatcher: BaseDispatcher, path: Path, owner: str | None = None) -> None:
    document: Any = _read(path) if path.exists() else tomlkit.parse(f"format = {FORMAT}\n")
    if owner:
        document["owner"] = owner
    if "owner" not in document:
        raise ToolError(f"{path} needs an owner; pass --owner with a team, a handle or an address")
    listed = _listed(document, path)
    # Nobody has taken out a version of an event that the file does not name, so all of them go in.
    named = {name for name, _ in listed}
    new = {event for event in dispatcher._engine.routes.readable if event[0] not in named}
    wanted = _wanted(dispatcher, listed | new)
    reads = document.get("reads", tomlkit.aot())
    for index, entry in reversed(list(enumerate(reads))):
        kept = [it for it in entry["versions"] if (entry["event"], it) in wanted]
        if not kept:
            del reads[index]
        elif kept != entry["versions"]:
            entry["versions"] = kept
    for name, version in sorted(wanted - listed):
        # An entry's `fields` may not hold for another version, which is then read whole.
        entry = next((it for it in reads if it["event"] == name and "fields" not in it), None)
        if entry is None:
            reads.append({"event": name, "versions": [version]})
        else:
            entry["versions"] = sorted([*entry["versions"], version])
    if "reads" not in document:
        document["reads"] = reads
    write_atomically(path, tomlkit.dumps(document))


def _wanted(dispatcher: BaseDispatcher, listed: set[EventId]) -> set[EventId]:
    routes = dispatcher._engine.routes
    # A version cannot be retired while it is listed. So a deprecated one that is only upcast may be
    # taken out by hand, and is still converted for the sake of replays.
    return {
        event
        for event, contract in routes.readable.items()
        if event in routes.handlers
        or (not contract.retired and (contract.deprecated is None or event in listed))
    }


def _read(path: Path) -> tomlkit.TOMLDocument:
    try:
        document = tomlkit.parse(path.read_text("utf-8-sig"))
    except (OSError, ValueError, TOMLKitError) as error:
        raise ToolError(f"cannot read {path}: {error}") from error
    if (found := document.get("format", FORMAT)) != FORMAT:
        raise ToolError(
            f"{path} has format {found!r}, and this release reads {FORMAT}; "
            "upgrade outbox-contracts"
        )
    return document


def _listed(document: tomlkit.TOMLDocument, path: Path) -> set[EventId]:
    try:
        reads = document.unwrap().get("reads", [])
        return {(str(it["event"]), int(version)) for it in reads for version in it["versions"]}
    except (KeyError, TypeError, ValueError) as error:
        raise ToolError(f"each `[[reads]]` in {path} needs `event` and `versions`") from error
