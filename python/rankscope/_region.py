"""Marking a program's own regions, through the entry points that MPE's calls use."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
from collections.abc import Iterator

# Far above the numbers that MPE gives out.
_numbers = itertools.count(1 << 30, 2)


@functools.cache
def _recorder() -> ctypes.CDLL | None:
    process = ctypes.CDLL(None)
    if not hasattr(process, "rankscope_mark"):
        return None
    number, text, length = ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t
    process.rankscope_label.argtypes = [number, number, text, length, text, length]
    return process


@functools.cache
def _begin_number(name: str) -> int:
    return next(_numbers)


@contextlib.contextmanager
def region(name: str) -> Iterator[None]:
    """Marks a block, or as a decorator a function. It does nothing unless the program is recorded or simulated."""
    recorder = _recorder()
    if recorder is None:
        yield
        return
    begin, text = _begin_number(name), name.encode(errors="replace")

    def mark(number: int) -> None:
        # A name that is given before MPI is loaded gets lost, so it is given each time.
        recorder.rankscope_label(begin, begin + 1, text, len(text), None, 0)
        recorder.rankscope_mark(number, 0)

    mark(begin)
    try:
        yield
    finally:
        mark(begin + 1)
