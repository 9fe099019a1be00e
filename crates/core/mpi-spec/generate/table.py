"""Write src/table.rs from the MPI standard's signatures (PyPI's pympistandard) and overlay.toml."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
OVERLAY = tomllib.loads((HERE / "overlay.toml").read_text())
PASSINGS = {"in": "In", "ref": "Ref", "out": "Out", "inout": "InOut", "in[]": "InArray", "out[]": "OutArray"}

PREAMBLE = """\
//! Written by `generate/table.py`: edit `generate/overlay.toml`, not this file.

use crate::Action::*;
use crate::Category::*;
use crate::function::function;
use crate::{CollectiveKind, Derivation, Function, RmaKind, SendMode, RmaSyncKind};

/// Every function, sorted by name.
#[rustfmt::skip]
pub static FUNCTIONS: &[Function] = &[
"""


@dataclass
class Signature:
    name: str
    implementation: str
    properties: set[str] = field(default_factory=set)
    result: str = "ErrorCode"
    # Each as the `function!` macro takes it.
    params: list[str] = field(default_factory=list)


def first_match(rules: str, text: str) -> str:
    return str(next(result for result, pattern in OVERLAY[rules] if re.fullmatch(pattern, text)))


def kind_of(function: str, name: str, standard_kind: str) -> str:
    return first_match("kinds", f"{function.removeprefix('MPI_')}.{name} {standard_kind}")


def passing_of(param: dict[str, Any], kind: str) -> str:
    direction = str(param["param_direction"])
    if kind == "Buffer":
        return "in" if param["constant"] else "out"
    if kind in ("Argc", "Words", "WordLists") or param["kind"] == "ARGUMENT_COUNT":
        return "in"
    if param["length"] is not None and param["kind"] != "STRING":
        return "in[]" if direction == "in" else "out[]"
    if direction == "in" and (param["pointer"] or kind.endswith("Status")):
        return "ref"
    return direction


def standard_param(function: str, param: dict[str, Any]) -> str:
    kind = kind_of(function, param["name"], param["kind"])
    forms = "Large" if param["large_only"] else "C" if "f90_parameter" in param["suppress"] else "All"
    return f'"{param["name"]}" {kind} {PASSINGS[passing_of(param, kind)]} {forms}'


def standard_signature(entry: dict[str, Any]) -> Signature:
    name, stem = entry["name"], entry["name"].removeprefix("MPI_")
    signature = Signature(name, stem.lower())
    for result, pattern in OVERLAY["implementations"]:
        if found := re.fullmatch(pattern, stem):
            signature.implementation = found.expand(result).lower()
    params = [p for p in entry["parameters"] if "c_parameter" not in p["suppress"] and p["kind"] != "VARARGS"]
    signature.params = [standard_param(name, param) for param in params]
    if any(param["kind"].startswith("POLY") for param in params):
        signature.properties.add("LargeForm")
    if not entry["attributes"]["f90_expressible"]:
        signature.properties.add("COnly")
    if not entry["return_kind"].startswith("ERROR_"):
        signature.result = kind_of(name, "result", entry["return_kind"])
        signature.properties.add("ReturnsValue")
    return signature


def listed_signature(line: str, properties: set[str]) -> Signature:
    name, *words = line.split()
    signature = Signature(name, name.removeprefix("MPI_").lower(), set(properties))
    for word in words:
        if word.startswith("="):
            signature.implementation = word[1:]
        elif word.startswith("+"):
            signature.properties.add(word[1:])
        elif word.startswith("->"):
            signature.result = word[2:]
            signature.properties.add("ReturnsValue")
        else:
            param, kind, passing, *_ = [*word.split(":"), "in"]
            signature.params.append(f'"{param}" {kind} {PASSINGS[passing]} All')
    return signature


def signatures() -> Iterator[Signature]:
    for entry in json.loads(files("pympistandard").joinpath("data/apis.json").read_text()).values():
        facts = entry["attributes"]
        if facts["callback"] or facts["predefined_function"] or not facts["c_expressible"]:
            continue
        signature = standard_signature(entry)
        yield signature
        # Open MPI 4 has the persistent collectives as extensions.
        if signature.implementation in (f"{collective}_init" for collective in OVERLAY["collectives"]):
            yield replace(signature, name=signature.name.replace("MPI_", "MPIX_"), properties={"Extension"})
    lists = {"removed": set(), "extensions": {"Extension"}, "helpers": {"Helper", "Untouched"}}
    for name, properties in lists.items():
        yield from (listed_signature(line, properties) for line in OVERLAY[name].strip().splitlines())
    for name in OVERLAY["opaque"].split():
        large = {"LargeForm"} if name.endswith("*") else set()
        yield Signature(f"MPIX_{name.rstrip('*')}", "", {"Extension", "Opaque", *large})


def row(signature: Signature) -> str:
    stem, properties = re.sub("^MPIX?_", "", signature.name).lower(), set(signature.properties)
    category, action = first_match("categories", stem), "Other"
    if not properties & {"Opaque", "Helper"}:
        action = first_match("actions", stem)
        properties.update(name for name, pattern in OVERLAY["properties"] if re.fullmatch(pattern, stem))
    for collective in OVERLAY["collectives"]:
        if stem in (collective, f"i{collective}", f"{collective}_init"):
            kind = collective.title().replace("_", "")
            category, action = "Collective", f"Collect(CollectiveKind::{kind})"
    head = f'"{signature.name}", "{signature.implementation}", {category}, {action}'
    tail = f"[{' '.join(sorted(properties))}], {signature.result}, [{', '.join(signature.params)}]"
    return f"    function!({head}, {tail}),\n"


def main() -> None:
    rows = [row(signature) for signature in sorted(signatures(), key=lambda signature: signature.name)]
    (HERE.parent / "src/table.rs").write_text(PREAMBLE + "".join(rows) + "];\n")


if __name__ == "__main__":
    main()
