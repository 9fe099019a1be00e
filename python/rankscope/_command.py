"""Running the `rankscope` command, which does all the work."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import warnings
from collections.abc import Container, Mapping, Sequence


class RankscopeError(Exception):
    """The command has refused its input. The message is the command's own."""


@functools.cache
def program() -> str:
    """The command that was installed with this package, or else the one on the PATH."""
    from importlib import metadata

    try:
        installed = [
            str(file.locate()) for file in metadata.files("rankscope") or [] if file.name == "rankscope"
        ]
    except metadata.PackageNotFoundError:
        installed = []
    for candidate in [*installed, "rankscope"]:
        if found := shutil.which(candidate):
            return found
    raise RankscopeError("the command `rankscope` is neither in this installation nor on the PATH")


def options(values: Mapping[str, object]) -> list[str]:
    """Keyword arguments as the options of the same names. A list repeats its option."""
    words = []
    for name, value in values.items():
        option = "--" + name.replace("_", "-")
        for each in value if isinstance(value, (list, tuple)) else [value]:
            if each is not None and each is not False:
                words.append(option if each is True else f"{option}={each}")
    return words


def path_argument(path: str | os.PathLike[str]) -> str:
    """A path that stays right when the working folder changes, and that cannot be taken for an option."""
    return os.path.abspath(os.path.expanduser(path))


def message(stderr: bytes) -> str:
    return stderr.decode(errors="replace").strip().removeprefix("rankscope: ")


def execute(words: Sequence[str], accepted: Container[int] = (0,)) -> bytes:
    """Returns the command's output. What it remarks on becomes a warning."""
    done = subprocess.run([program(), *words], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode not in accepted:
        raise RankscopeError(message(done.stderr) or f"rankscope ended with status {done.returncode}")
    if done.returncode == 0 and done.stderr:
        warnings.warn(message(done.stderr), stacklevel=2)
    return done.stdout
