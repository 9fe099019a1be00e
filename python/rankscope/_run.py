"""Runs, and the commands that take them."""

from __future__ import annotations

import html
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Union

from rankscope._command import RankscopeError, execute, options, path_argument
from rankscope._result import Result

if TYPE_CHECKING:
    import pyarrow as pa

AnyPath = Union[str, "os.PathLike[str]"]


class Run(Result):
    """A run, or a part of one, with the keys of `rankscope report --json`."""

    def __init__(self, path: AnyPath, part: Sequence[str] = (), totals_only: bool = False) -> None:
        self.path = Path(path_argument(path))
        self._words = [str(self.path), *part]
        self._report = ["report", *self._words, *options({"totals_only": totals_only})]
        # What holds the folder of a prediction that was given no place.
        self._keeper: object = None
        super().__init__(lambda: execute([*self._report, "--json"]))

    def events(
        self, ranks: Iterable[int] | None = None, from_s: float | None = None, to_s: float | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The events that overlap a range of time, one rank after the other. Only a few batches are in memory."""
        from rankscope._events import batches

        limits = {"first_ns": from_s, "last_ns": to_s}
        nanoseconds = {name: round(time * 1e9) for name, time in limits.items() if time is not None}
        return batches([*self._words, *options(nanoseconds)], ranks)

    def summary(self, full: bool = False) -> str:
        """The text of `rankscope report`."""
        return execute([*self._report, *options({"full": full})]).decode()

    def page(self) -> str:
        """The report and the timeline as one web page."""
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.html")
            execute([*self._report, f"--html={page}"])
            return page.read_text(encoding="utf-8")

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 900px; border: 0"
        return (
            f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.page())}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"rankscope.open({str(self.path)!r})"


class Prediction(Result):
    """The keys of `rankscope replay --json`, and the replayed run."""

    def __init__(self, printed: bytes, keeper: object) -> None:
        super().__init__(lambda: printed)
        self.duration_s: float = self["duration_s"]
        self.run = Run(self["run"])
        self.run._keeper = keeper


class Comparison(Result):
    """The keys of `rankscope diff --json`."""

    @property
    def failed(self) -> bool:
        """Whether a limit has tripped."""
        return bool(self["failed"])


def open(
    path: AnyPath,
    *,
    job: int | None = None,
    from_s: float | None = None,
    to_s: float | None = None,
    phase: int | str | None = None,
    region: str | None = None,
    totals_only: bool = False,
) -> Run:
    """A run's folder or a packed run. The keywords are the options of `rankscope report`."""
    if not os.path.exists(path_argument(path)):
        raise FileNotFoundError(f"there is no run at {os.fspath(path)}")
    part = options({"job": job, "from": from_s, "to": to_s, "phase": phase, "region": region})
    return Run(path, part, totals_only)


def replay(
    run: Run | AnyPath,
    *,
    output: AnyPath | None = None,
    platform: AnyPath | None = None,
    hostfile: AnyPath | None = None,
    latency: str | float | None = None,
    bandwidth: str | float | None = None,
    ranks_per_host: int | None = None,
    compute_scale: float | None = None,
    balance: bool = False,
    cfg: Mapping[str, object] | None = None,
) -> Prediction:
    """Predicts a run on another machine. Plain numbers are seconds and bytes a second.

    Without `output`, the replayed run lasts as long as the result's `run`.
    """
    keeper = tempfile.TemporaryDirectory(prefix="rankscope-") if output is None else None
    chosen = {
        "output": Path(keeper.name, "replayed") if keeper else output and path_argument(output),
        "platform": platform and path_argument(platform),
        "hostfile": hostfile and path_argument(hostfile),
        "latency": latency if latency is None or isinstance(latency, str) else f"{latency}s",
        "bandwidth": bandwidth if bandwidth is None or isinstance(bandwidth, str) else f"{bandwidth}Bps",
        "ranks_per_host": ranks_per_host,
        "compute_scale": compute_scale,
        "balance": balance,
        "cfg": [f"{key}:{value}" for key, value in (cfg or {}).items()],
    }
    return Prediction(execute(["replay", *_as_run(run)._words, "--json", *options(chosen)]), keeper)


def diff(
    *runs: Run | AnyPath,
    vs: Sequence[Run | AnyPath] = (),
    fail_above: float | None = None,
    fail_efficiency: float | None = None,
    fail_calls: float | None = None,
    fail_bytes: float | None = None,
    any_program: bool = False,
) -> Comparison:
    """Compares runs with the first, or repeated runs with those of `vs`. The limits are percentages."""
    before, after = ([_as_run(run)._words for run in side] for side in (runs, vs))
    parts = {tuple(words[1:]) for words in before + after}
    if len(parts) > 1:
        raise RankscopeError("all runs must be opened with the same job and part")
    chosen = {
        "vs": [words[0] for words in after],
        "fail_above": fail_above,
        "fail_efficiency": fail_efficiency,
        "fail_calls": fail_calls,
        "fail_bytes": fail_bytes,
        "any_program": any_program,
    }
    paths = [words[0] for words in before]
    printed = execute(["diff", *paths, *next(iter(parts), ()), "--json", *options(chosen)], accepted=(0, 1))
    return Comparison(lambda: printed)


def _as_run(run: Run | AnyPath) -> Run:
    return run if isinstance(run, Run) else open(run)
