"""What the reader did with rows that are not parts, for the user to see."""

from collections import Counter, defaultdict
from typing import Literal

from demur.tables.cells import quote, spell
from demur.tables.reading.captions import Cells

Kind = Literal["above", "header", "skipped", "doubtful"]

_SHOWN = 8
_SENTENCES: dict[Kind, str] = {
    "above": "Rows above the header were skipped: {}.",
    "header": "The columns were named from a header of two rows: {}.",
    "skipped": "Rows of limits, units or statistics were left out: {}.",
    "doubtful": "Rows that may hold limits or statistics were read as parts: {}. "
    "Delete any that is not a part.",
}


class Notices:
    """Filled as a table is read, and complete after its last chunk.

    first_skipped  the number of the first row below the header that was left out
    all_plausible  whether each such row has numbers wherever a part has them
    others         whole sentences, from a source that is no table
    """

    def __init__(self) -> None:
        self._counts = Counter[Kind]()
        self._shown = defaultdict[Kind, list[str]](list)
        self.first_skipped: int | None = None
        self.all_plausible = True
        self.others: list[str] = []

    def add(self, kind: Kind, number: int, cells: Cells) -> None:
        self._counts[kind] += 1
        if self._counts[kind] <= _SHOWN:
            first = next(cell for cell in cells if cell != "")
            self._shown[kind].append(f"row {number} ({quote(spell(first))})")
        if kind == "skipped" and self.first_skipped is None:
            self.first_skipped = number

    def messages(self) -> list[str]:
        messages = list(self.others)
        for kind, count in self._counts.items():
            rest = f" and {count - _SHOWN:,} more" if count > _SHOWN else ""
            messages.append(_SENTENCES[kind].format(", ".join(self._shown[kind]) + rest))
        return messages
