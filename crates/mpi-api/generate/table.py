"""Write src/table.rs from the MPI standard's signatures (PyPI's pympistandard) and overlay.toml."""

import json
import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
OVERLAY = tomllib.loads((HERE / "overlay.toml").read_text())

PREAMBLE = """\
//! Written by `generate/table.py`: edit `generate/overlay.toml`, not this file.

use crate::Action::*;
use crate::Category::*;
use crate::Meaning as M;
use crate::{CollectiveKind, Derivation, Function, Param, RmaKind, SendMode, SyncKind};

macro_rules! function {
    ($name:literal, $category:expr, $action:expr, $large:literal, $known:literal, [$($param:literal $meaning:ident)*]) => {
        Function {
            name: $name,
            category: $category,
            action: $action,
            has_large_form: $large,
            has_known_signature: $known,
            params: &[$(Param { name: $param, meaning: M::$meaning }),*],
        }
    };
}

/// Every function that a tool wraps, sorted by name.
#[rustfmt::skip]
pub static FUNCTIONS: &[Function] = &[
"""


class Signature(NamedTuple):
    """A function's name and its C parameters as the standard describes them, where it does."""

    name: str
    params: list[dict[str, Any]] | None
    large: bool


def first_match(rules: str, text: str) -> str:
    return str(next(result for result, pattern in OVERLAY[rules] if re.fullmatch(pattern, text)))


def signatures() -> Iterator[Signature]:
    standard = json.loads(files("pympistandard").joinpath("data/apis.json").read_text())

    def c_params(name: str) -> list[dict[str, Any]]:
        params = standard[name.lower()]["parameters"]
        return [p for p in params if "c_parameter" not in p["suppress"] and p["kind"] != "VARARGS"]

    for entry in standard.values():
        name, facts = entry["name"], entry["attributes"]
        if facts["callback"] or facts["predefined_function"] or not facts["c_expressible"]:
            continue
        if not re.fullmatch(OVERLAY["untouched"], name.removeprefix("MPI_")):
            params = c_params(name)
            yield Signature(name, params, any(p["kind"].startswith("POLY") for p in params))
    for name, twin in OVERLAY["like"].items():
        yield Signature(name, c_params(twin), large=False)
    # Open MPI 4 has the persistent collectives as extensions.
    for collective in OVERLAY["collectives"]:
        yield Signature(
            f"MPIX_{collective.capitalize()}_init", c_params(f"MPI_{collective}_init"), large=False
        )
    for name in OVERLAY["extensions"]["names"].split():
        yield Signature(f"MPIX_{name.rstrip('*')}", None, name.endswith("*"))


def row(signature: Signature) -> str:
    stem = signature.name.split("_", 1)[1].lower()
    category = first_match("categories", stem)
    action = "Other" if signature.params is None else first_match("actions", stem)
    for collective in OVERLAY["collectives"]:
        if stem in (collective, f"i{collective}", f"{collective}_init"):
            kind = collective.title().replace("_", "")
            category, action = "Collective", f"Collect(CollectiveKind::{kind})"
    params = " ".join(f'"{p["name"]}" {first_match("meanings", p["kind"])}' for p in signature.params or [])
    flags = f"{signature.large}, {signature.params is not None}".lower()
    return f'    function!("{signature.name}", {category}, {action}, {flags}, [{params}]),\n'


def main() -> None:
    rows = [row(signature) for signature in sorted(signatures(), key=lambda signature: signature.name)]
    (HERE.parent / "src/table.rs").write_text(PREAMBLE + "".join(rows) + "];\n")


if __name__ == "__main__":
    main()
