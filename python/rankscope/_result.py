"""A command's JSON, with its lists as tables."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


class Result:
    """The keys of a command's `--json`. The command runs when the first is asked for."""

    def __init__(self, produce: Callable[[], bytes]) -> None:
        self._produce = produce

    @functools.cached_property
    def json(self) -> dict[str, Any]:
        """The whole object."""
        return dict(json.loads(self._produce()))

    def __getitem__(self, key: str) -> Any:
        return self.json[key]

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes. A list inside an object has a name such as `network.links`."""
        return list(self._lists())

    def table(self, name: str) -> pa.Table:
        """A list, with a column for each key of its rows. Plain values are in the column `value`."""
        import pyarrow as pa

        lists = self._lists()
        if name not in lists:
            raise KeyError(f"there is no table {name!r}; there are {', '.join(lists)}")
        rows = [row if isinstance(row, dict) else {"value": row} for row in lists[name]]
        columns = dict.fromkeys(key for row in rows for key in row)
        return pa.table({column: [row.get(column) for row in rows] for column in columns})

    def _lists(self) -> dict[str, list[Any]]:
        objects = {f"{key}.": value for key, value in self.json.items() if isinstance(value, dict)}
        return {
            prefix + key: value
            for prefix, fields in {"": self.json, **objects}.items()
            for key, value in fields.items()
            if isinstance(value, list)
        }
