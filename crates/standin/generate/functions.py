"""Write tables/functions.txt from the MPI standard's signatures (PyPI's pympistandard) and overlay.toml."""

import json
import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
OVERLAY = tomllib.loads((HERE / "overlay.toml").read_text())

PREAMBLE = """\
# Written by generate/functions.py: edit generate/overlay.toml, not this file.
#
# NAME [=IMPLEMENTATION] [+large] [+c-only] [->KIND] PARAMETER:KIND[:PASSING][:large-only|:c-only]...
"""


def kind(function: str, name: str, standard_kind: str) -> str:
    text = f"{function.removeprefix('MPI_')}.{name} {standard_kind}"
    return str(next(result for result, pattern in OVERLAY["kinds"] if re.fullmatch(pattern, text)))


def passing(param: dict[str, Any], ours: str) -> str:
    direction = str(param["param_direction"])
    if ours == "Buffer":
        return "in" if param["constant"] else "out"
    if ours in ("Argc", "Words", "WordLists") or param["kind"] == "ARGUMENT_COUNT":
        return "in"
    if param["length"] is not None and param["kind"] != "STRING":
        return "in[]" if direction == "in" else "out[]"
    if direction == "in" and (param["pointer"] or ours.endswith("Status")):
        return "ref"
    return direction


def column(function: str, param: dict[str, Any]) -> str:
    ours = kind(function, param["name"], param["kind"])
    fields = [param["name"], ours, passing(param, ours)]
    fields += ["large-only"] * param["large_only"] + ["c-only"] * ("f90_parameter" in param["suppress"])
    return ":".join(field for field in fields if field != "in")


def row(entry: dict[str, Any]) -> list[str]:
    name = entry["name"]
    if name.startswith("MPI_T_"):
        return [name, "+c-only"]
    params = [p for p in entry["parameters"] if "c_parameter" not in p["suppress"] and p["kind"] != "VARARGS"]
    words = [name]
    for result, pattern in OVERLAY["implementations"]:
        if found := re.fullmatch(pattern, name.removeprefix("MPI_")):
            words.append(f"={found.expand(result).lower()}")
    words += ["+large"] * any(p["kind"].startswith("POLY") for p in params)
    words += ["+c-only"] * (not entry["attributes"]["f90_expressible"])
    if not entry["return_kind"].startswith("ERROR_"):
        words.append(f"->{kind(name, 'result', entry['return_kind'])}")
    return words + [column(name, param) for param in params]


def rows() -> Iterator[str]:
    for entry in json.loads(files("pympistandard").joinpath("data/apis.json").read_text()).values():
        facts = entry["attributes"]
        if facts["callback"] or facts["predefined_function"] or not facts["c_expressible"]:
            continue
        name, *rest = row(entry)
        yield " ".join([name, *rest])
        # Open MPI 4 has the persistent collectives as extensions.
        if re.fullmatch("(?i).*(gather|reduce|alltoall|barrier|bcast|scan|scatter).*_init", name):
            stem = name.removeprefix("MPI_")
            yield " ".join([f"MPIX_{stem}", f"={stem.lower()}", *(word for word in rest if word != "+large")])
    for extra in ("removed", "extensions", "helpers"):
        yield from OVERLAY[extra].strip().splitlines()


if __name__ == "__main__":
    (HERE.parent / "tables/functions.txt").write_text(PREAMBLE + "\n".join(sorted(rows())) + "\n")
