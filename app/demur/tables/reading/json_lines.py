"""JSON Lines: one object for each row."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from demur.errors import InvalidInput, TooLarge
from demur.tables.cells import spell
from demur.tables.reading.grids import MAX_COLUMNS, Records


def json_records(lines: Callable[[], Iterator[str]], table_name: str) -> tuple[list[str], Records]:
    """The names and the rows. `lines` is read twice, since any line may bring a new name."""
    names: dict[str, None] = {}
    for _, cells in _objects(lines(), table_name):
        names.update(dict.fromkeys(cells))
        if len(names) > MAX_COLUMNS:
            raise TooLarge(
                f"{table_name} has more than {MAX_COLUMNS:,} columns.", limit=MAX_COLUMNS
            )
    if not names:
        raise InvalidInput(f"{table_name} is empty: it needs an object on each line.")
    rows = _objects(lines(), table_name)
    return list(names), ((n, [cells.get(name, "") for name in names]) for n, cells in rows)


def _objects(lines: Iterator[str], table_name: str) -> Iterator[tuple[int, dict[str, str | float]]]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            if "\\u" in line:  # Half of a surrogate pair is no text.
                json.dumps(row, ensure_ascii=False).encode()
            cells = dict(_cells(row, "")) if isinstance(row, dict) else None
        except (ValueError, RecursionError):
            cells = None
        if cells is None:
            raise InvalidInput(
                f"Line {number} of {table_name} is not a JSON object. JSON Lines has one whole "
                'object on each line, such as {"width": 2.1, "label": "ok"}.'
            )
        yield number, cells


def _cells(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, str | float]]:
    """A member of an inner object is the column OUTER.INNER."""
    for key, value in row.items():
        name = prefix + spell(key)
        if isinstance(value, dict):
            yield from _cells(value, f"{name}.")
        elif isinstance(value, float):
            yield name, "" if math.isnan(value) else value
        else:
            yield name, "" if value is None else str(value).strip()
