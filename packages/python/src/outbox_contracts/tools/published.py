"""Reads published contracts from a folder, or from a catalogue's address."""

import base64
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from ..contract import FLAT, Contract, Layout
from .files import ToolError

CONTRACT_FORMAT = 2
CATALOGUE_FORMAT = 1
MAX_BYTES = 16 << 20
_FILE = re.compile(r"(?!\.\./)[^/]+/([^/]+)\.v([1-9][0-9]*)\.json")


@dataclass(frozen=True)
class Published:
    contract: Contract
    schema: dict[str, Any]


def read_contracts(source: str | Path) -> list[Published]:
    """Every contract, retired ones too, in order of name and version."""
    if re.match("https?://", str(source)):
        shown, files, read = _catalogue(str(source))
    else:
        shown, folder = str(source), Path(source)
        if not folder.is_dir():
            raise ToolError(f"{shown} is neither a folder nor a catalogue's http(s) address")
        files = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*.json"))

        def read(file: str) -> bytes:
            return (folder / file).read_bytes()

    found: dict[tuple[str, int], Published] = {}
    for file in files:
        if not (named := _FILE.fullmatch(file)):
            continue
        try:
            schema = json.loads(read(file))
            if "x-outbox" not in schema:
                continue
            contract = _contract(named[1], int(named[2]), schema)
        except KeyError as error:
            raise ToolError(f"{file} in {shown} is damaged: `x-outbox` has no {error}") from error
        except (OSError, HTTPException, ValueError, TypeError, RecursionError) as error:
            raise ToolError(f"cannot read {file} in {shown}: {error}") from error
        if contract.id in found:
            raise ToolError(f"{shown} holds {contract} twice; remove {file} or the other")
        found[contract.id] = Published(contract, schema)
    if not found:
        raise ToolError(
            f"{shown} holds no contracts; name the folder that has <aggregate>/<Name>.v<N>.json"
        )
    routes = {(it.contract.topic, it.contract.aggregate) for it in found.values()}
    aggregates = Counter(topic for topic, _ in routes)
    return [
        Published(replace(it.contract, shares_topic=aggregates[it.contract.topic] > 1), it.schema)
        for _, it in sorted(found.items())
    ]


def _catalogue(address: str) -> tuple[str, list[str], Callable[[str], bytes]]:
    try:
        parts = urlsplit(address)
        _ = parts.port  # It fails if a `/`, `?` or `#` in the password has ended the host.
    except ValueError:
        # The error's own text would quote the password.
        raise ToolError("the address is not valid; percent-encode its user and password") from None
    login, _, host = parts.netloc.rpartition("@")
    path = re.sub(r"/(index\.(html|json))?$", "", parts.path)
    base = f"{parts.scheme}://{host}{path}"

    def read(file: str) -> bytes:
        request = Request(f"{base}/{quote(file)}")
        if login:
            token = base64.b64encode(unquote(login).encode()).decode()
            request.add_unredirected_header("Authorization", f"Basic {token}")
        with urlopen(request, timeout=30) as response:
            content: bytes = response.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it has more than {MAX_BYTES} bytes")
        return content

    try:
        index = json.loads(read("index.json"))
        _check_format(index["format"], CATALOGUE_FORMAT)
        return base, [str(entry["path"]) for entry in index["contracts"]], read
    except (OSError, HTTPException, ValueError, TypeError, KeyError) as error:
        raise ToolError(f"cannot read the catalogue's index {base}/index.json: {error}") from error


def _check_format(found: int, known: int) -> None:
    if found > known:
        raise ValueError(
            f"it has format {found}, and this release reads {known}; upgrade outbox-contracts"
        )


def _contract(name: str, version: int, schema: dict[str, Any]) -> Contract:
    block = schema["x-outbox"]
    _check_format(block["format"], CONTRACT_FORMAT)
    if block["kind"] not in ("delta", "snapshot"):
        raise ValueError(f"its kind {block['kind']!r} is unknown")
    envelope = block.get("envelope")
    # A catalogue adds `$id`, which changes no model.
    content = json.dumps({**schema, "$id": None}, sort_keys=True)
    return Contract(
        name=name,
        version=version,
        aggregate=block["aggregate"],
        topic=block["topic"],
        key=block["key"],
        kind=block["kind"],
        sequence=block.get("sequence"),
        layout=_layout(envelope) if envelope else FLAT,
        type_header=envelope.get("type-header") if envelope else None,
        semver=block["semver"],
        deprecated=block.get("deprecated"),
        retired=block.get("retired", False),
        digest=hashlib.sha256(content.encode()).hexdigest()[:16],
    )


def _layout(envelope: dict[str, Any]) -> Layout:
    style = envelope["style"]
    if style == "custom":
        return dict(envelope["layout"])
    if style not in ("flat", "nested", "bare", "cloudevents"):
        raise ValueError(f"its envelope {style!r} is unknown; upgrade outbox-contracts")
    layout = {"subject": "{key}"} if style == "cloudevents" else {}
    for key, part in (("type-key", "{type}"), ("version-key", "{version}")):
        if envelope.get(key) is not None:
            layout[envelope[key]] = part
    data_key = envelope.get("data-key")
    return {**layout, "..." if data_key is None else data_key: "{data}"}
