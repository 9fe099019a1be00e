"""A section's result."""

import platform
import re
from dataclasses import dataclass, field
from pathlib import Path

from bench.jobs import CORES

PAGE = Path(__file__).parent.parent / "docs/performance.md"


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    all_met: bool = True

    def add(self, *cells: str) -> None:
        self.rows.append(list(cells))

    def judge(self, target: str, met: bool) -> str:
        """The cell that says whether a target is met. The table remembers a miss."""
        self.all_met &= met
        return f"{target}: {'met' if met else 'MISSED'}"

    def publish(self, section: str) -> None:
        """Replaces what stands between the section's two marks in the docs."""
        begin, end = f"<!-- {section} -->", f"<!-- /{section} -->"
        marked = re.compile(f"{begin}.*{end}", re.DOTALL)
        text, found = marked.subn(lambda _: f"{begin}\n{self}\n{end}", PAGE.read_text())
        if not found:
            raise SystemExit(f"bench: {PAGE} has no {begin} with a {end}")
        PAGE.write_text(text)

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.columns, *self.rows, strict=True)]
        rows = [self.columns, ["-" * width for width in widths], *self.rows]
        lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
        return "\n".join([f"{self.title} ({hardware()})", "", *lines])


def hardware() -> str:
    """The processor and the number of its cores that the benchmark may use."""
    cpuinfo = Path("/proc/cpuinfo").read_text()
    facts = dict(re.findall(r"^(model name|cpu MHz)\s*: (.+)$", cpuinfo, re.MULTILINE))
    name = re.sub(r"\((R|TM)\)| Processor", "", facts.get("model name", platform.machine()))
    clock = f" at {float(facts['cpu MHz']) / 1000:.1f} GHz" if "cpu MHz" in facts else ""
    return f"{name}{clock}, {CORES} cores"


def fraction(ours: float, theirs: float) -> str:
    return f"1/{theirs / ours:.1f}" if ours > 0 else "0"
