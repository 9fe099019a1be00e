"""A run's events as a stream of Arrow batches."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from pyarrow import csv

from rankscope._command import RankscopeError, message, program

_NUMBERS = ["rank", "thread", "site", "enter_ns", "exit_ns", "count", "time_ns", "peer", "tag", "bytes"]
_TYPES: dict[str, pa.DataType] = {
    **dict.fromkeys(_NUMBERS, pa.int64()),
    **dict.fromkeys(["kind", "function", "region"], pa.string()),
    "nested": pa.bool_(),
}


def batches(words: Sequence[str], ranks: Iterable[int] | None) -> Iterator[pa.RecordBatch]:
    with tempfile.TemporaryFile("w+") as chosen, tempfile.TemporaryFile() as errors:
        chosen.writelines(f"{rank}\n" for rank in (() if ranks is None else ranks))
        chosen.seek(0)
        command = [program(), "__events", *words, *([] if ranks is None else ["--chosen-ranks"])]
        with subprocess.Popen(command, stdin=chosen, stdout=subprocess.PIPE, stderr=errors) as process:
            assert process.stdout
            convert = csv.ConvertOptions(column_types=_TYPES, strings_can_be_null=True, null_values=[""])
            try:
                yield from csv.open_csv(
                    process.stdout,
                    parse_options=csv.ParseOptions(newlines_in_values=True),
                    convert_options=convert,
                )
            except pa.ArrowInvalid:
                # The command's own message says more than the broken stream.
                process.stdout.close()
                if process.wait() == 0:
                    raise
            except BaseException:
                process.kill()
                raise
        if process.returncode != 0:
            errors.seek(0)
            raise RankscopeError(message(errors.read()))
