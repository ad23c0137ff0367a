"""Writes a package of Pydantic models, with datamodel-code-generator."""

import dataclasses
import json
import re
import warnings
from pathlib import Path
from typing import Any

import datamodel_code_generator

from ..contract import Contract
from .files import ToolError, write_atomically
from .published import Published
from .respell import body_schema

MARK = "# Written by `python -m outbox_contracts types`. Do not edit."

_OPTIONS: dict[str, Any] = {
    "input_file_type": "jsonschema",
    "output_model_type": "pydantic_v2.BaseModel",
    "target_python_version": "3.11",
    "base_class": "outbox_contracts.model.Model",
    "custom_file_header": f"{MARK}\n# ruff: noqa\n# mypy: disable-error-code=assignment",
    "formatters": ["builtin"],
    "enum_field_as_literal": "all",
    "field_constraints": True,
    "import_overrides": {"AwareDatetime": "outbox_contracts.model"},
    "infer_union_variant_names": True,
    "snake_case_field": True,
    "strict_nullable": True,
    "use_annotated": True,
    "use_schema_description": True,
    "use_tuple_for_fixed_items": True,
    "use_type_alias": True,
    "use_typed_map_values_beside_other_types": True,
    "use_typed_nullable_map_values": True,
}


def write_models(contracts: list[Published], out: Path) -> None:
    """Replaces and removes only the files that it wrote."""
    for path, text in pending_changes(contracts, out).items():
        if text is None:
            path.unlink()
        else:
            write_atomically(path, text)


def pending_changes(contracts: list[Published], out: Path) -> dict[Path, str | None]:
    """The new text of each file that is behind, or None for one whose contract is gone."""
    names: dict[str, Contract] = {}
    texts = {}
    for published in contracts:
        contract, name = published.contract, class_name(published.contract)
        if (other := names.setdefault(_module_name(name), contract)) is not contract:
            raise ToolError(f"{other} and {contract} would have one name in Python; rename one")
        texts[out / f"{_module_name(name)}.py"] = _module(published, name)
    texts[out / "__init__.py"] = _index({key: class_name(it) for key, it in names.items()})

    for path in texts:
        if path.exists() and not _is_generated(path):
            raise ToolError(f"{path} was not generated; move it away, or choose another --out")
    changes: dict[Path, str | None] = {
        path: text
        for path, text in texts.items()
        if not path.exists() or path.read_text("utf-8-sig", "replace") != text
    }
    return changes | {it: None for it in out.glob("*.py") if it not in texts and _is_generated(it)}


def class_name(contract: Contract) -> str:
    """`order.placed` in version 2 is `OrderPlacedV2`."""
    words = re.findall("[A-Za-z0-9]+", contract.name)
    name = "".join(word[0].upper() + word[1:] for word in words)
    return f"{name if name[:1].isalpha() else 'Event' + name}V{contract.version}"


def _module_name(name: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]|V[0-9]+$)", "_", name).lower()


def _is_generated(path: Path) -> bool:
    return path.read_text("utf-8-sig", "replace").startswith(MARK)


def _module(published: Published, name: str) -> str:
    try:
        schema = body_schema(published)
        is_class = "properties" in schema and not {"oneOf", "anyOf", "$ref"} & schema.keys()
        root = name if is_class else f"{name}Root"
        # A type of the producer's may have the event's name, and the event must keep it.
        schema = _rename_definition(schema, root)
        imports = ["outbox_contracts.Contract"]
        imports += [] if is_class else ["outbox_contracts.model.Variants"]
        with warnings.catch_warnings(action="ignore"):
            text = datamodel_code_generator.generate(
                json.dumps(schema), class_name=root, additional_imports=imports, **_OPTIONS
            )
    except Exception as error:  # The generator raises many kinds.
        raise ToolError(f"cannot make a model of {published.contract}: {error}") from error
    text = str(text).rstrip() + "\n"
    if not is_class:
        text += f'\n\nclass {name}(Variants[{root}]):\n    """Its fields are in `root`."""\n'
    values = dataclasses.asdict(published.contract).items()
    arguments = "".join(f"    {key}={value!r},\n" for key, value in values if value is not None)
    return f"{text}\n\nContract(\n{arguments}).bind({name})\n"


def _rename_definition(schema: dict[str, Any], name: str) -> dict[str, Any]:
    if name not in schema.get("$defs", {}):
        return schema
    text = json.dumps(schema).replace(f'"#/$defs/{name}"', f'"#/$defs/{name}Type"')
    renamed: dict[str, Any] = json.loads(text)
    renamed["$defs"][f"{name}Type"] = renamed["$defs"].pop(name)
    return renamed


def _index(names: dict[str, str]) -> str:
    imports = "".join(f"from .{module} import {name}\n" for module, name in sorted(names.items()))
    exported = "".join(f'    "{name}",\n' for name in sorted(names.values()))
    return f"{MARK}\n\n{imports}\n__all__ = [\n{exported}]\n"
