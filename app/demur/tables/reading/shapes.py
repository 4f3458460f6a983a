"""Knows rows of limits and units by their shape, whatever they are called and in any language.

Such a row has no id like those of the parts, and no other text. A row of units has text where parts
have numbers. Limits come as a pair of round numbers, with the parts between them.
"""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import permutations, zip_longest
from statistics import fmean, median

from demur.tables.cells import fold, spell
from demur.tables.reading.captions import Cells, is_blank, rough_number

_DIGIT = re.compile(r"\d")
_MANY_COLUMNS = 6  # Two parts enclose the others in so many only rarely.
_MOST_LIMITS = 8
_FEWEST_ENCLOSED = 10  # Fewer parts may mostly be out of their limits.
_FEWEST_VALUES = 12  # Whole numbers with fewer may be classes or codes.


class RowPattern:
    """What the parts among a table's first rows have in common.

    numbers   the columns that hold numbers
    features  those of them that a model takes, if there is one
    """

    def __init__(
        self, rows: Sequence[Cells], numbers: Collection[int], features: Collection[int]
    ) -> None:
        self._numbers, self._features = numbers, features
        plain = [cells for cells in rows if self._has_readings(cells)]
        numbered = [cells for cells in plain if _DIGIT.search(spell(cells[0]))]
        self._is_numbered = len(numbered) >= max(1, min(len(plain) - 4, 0.8 * len(plain)))
        if self._is_numbered:
            self._parts = numbered
        else:  # No ids: the parts are those as complete as the middle one.
            width = median([0, *map(_filled, plain)]) if plain else 0
            self._parts = [cells for cells in plain if _filled(cells) >= width]

    def is_unlike(self, cells: Cells) -> bool:
        """Whether the row lacks the id of a part, and holds no text but a caption."""
        if self._is_like_ids(cells[0]) if self._is_numbered else cells[0] in self._first_cells:
            return False
        words = {
            (place, cell)
            for place, cell in enumerate(cells)
            if not is_blank(cell) and rough_number(cell) is None and place not in self._readings
        }
        if not self._parts or len({cell for _, cell in words}) > 1:
            return False
        if any(self._is_like_column(place, cell) for place, cell in words):
            return False
        if 0 in self._readings:  # No column of ids comes first, and a gauge may have failed.
            return self._lacks_a_field(cells) and rough_number(cells[0]) is None
        return self._is_numbered or self._lacks_a_field(cells)

    def holds_units(self, cells: Cells, missing: Collection[str]) -> bool:
        """For a row that `is_unlike` the parts: words in place of all readings.

        A part may have lost its id and its readings, but then has a mark such as `ND` in each.
        """
        own = [
            (place, spell(cell))
            for place, cell in enumerate(cells)
            if place in self._readings and not is_blank(cell)
        ]
        texts = {fold(text) for _, text in own}
        if not own or any(rough_number(text) is not None for _, text in own):
            return False
        if texts & set(missing) or any(text in self._column(place) for place, text in own):
            return False
        has_words = any(each.isalnum() for text in texts for each in text)
        return has_words and (len(texts) > 1 or self._lacks_a_field(cells))

    def limits_among(self, rows: Sequence[Cells]) -> set[int]:
        """Those of some rows unlike the parts that are limits, or lie midway between two.

        Among many rows, some pair looks like limits by chance. So each needs a caption of its own.
        """
        values = {k: own for k, cells in enumerate(rows) if (own := self._values(cells))}
        captions = [rows[k][0] for k in values]
        if len(values) > _MOST_LIMITS:
            return set()
        signs = {}
        for pair in permutations(values, 2):
            is_bare = all(self._lacks_a_field(rows[k]) for k in pair)
            is_named = all(rows[k][0] != "" and captions.count(rows[k][0]) == 1 for k in pair)
            count = self._signs(values[pair[0]], values[pair[1]], is_bare=is_bare)
            if count >= 2 if is_named else count >= 3 and len(values) == 2:
                signs[pair] = count
        found = set[int]()
        for upper, lower in sorted(signs, key=lambda pair: -signs[pair]):
            if not found & {upper, lower}:
                high, low = values[upper], values[lower]
                middle = {place: (high[place] + low[place]) / 2 for place in high.keys() & low}
                found |= {upper, lower, *(k for k in values if _are_close(values[k], middle))}
        return found

    def _signs(self, high: dict[int, float], low: dict[int, float], *, is_bare: bool) -> int:
        """How many signs two rows give of being an upper and a lower limit."""
        both = [place for place in high.keys() & low if high[place] != low[place]]
        if not both or any(high[place] < low[place] for place in both):
            return 0
        shares = [
            fmean(low[place] <= value <= high[place] for value in self._readings[place])
            for place in both
        ]
        encloses = fmean(shares) >= 0.5 and fmean(share > 0.25 for share in shares) >= 0.8
        if not encloses and len(self._parts) >= _FEWEST_ENCLOSED:
            return 0
        usual = fmean(_digits(value) for place in both for value in self._readings[place])
        is_round = all(fmean(_digits(row[p]) for p in both) <= usual - 0.6 for row in (high, low))
        return encloses + is_round + is_bare + (encloses and len(both) >= _MANY_COLUMNS)

    def _has_readings(self, cells: Cells) -> bool:
        return any(rough_number(cells[p]) is not None for p in self._numbers if p < len(cells))

    def _is_like_ids(self, cell: str | float) -> bool:
        if not isinstance(cell, str):
            return True
        return bool(_DIGIT.search(cell)) and (" " not in cell or self._ids_have_spaces)

    def _is_like_column(self, place: int, cell: str | float) -> bool:
        column = self._column(place)
        has_digits = _DIGIT.search(spell(cell)) and " " not in spell(cell)
        return spell(cell) in column or bool(has_digits and any(map(_DIGIT.search, column)))

    def _lacks_a_field(self, cells: Cells) -> bool:
        """Beside the first column, such as a class or a date that every part has."""
        return any(place >= len(cells) or is_blank(cells[place]) for place in self._fields)

    def _values(self, cells: Cells) -> dict[int, float]:
        found = ((p, rough_number(cells[p])) for p in self._readings if p < len(cells))
        return {place: value for place, value in found if value is not None}

    def _column(self, place: int) -> list[str]:
        return self._columns[place] if place < len(self._columns) else []

    @cached_property
    def _columns(self) -> list[list[str]]:
        return [list(map(spell, each)) for each in zip_longest(*self._parts, fillvalue="")]

    @cached_property
    def _first_cells(self) -> set[str]:
        return set(self._column(0)) - {""}

    @cached_property
    def _ids_have_spaces(self) -> bool:
        return 2 * sum(" " in cell for cell in self._column(0)) > len(self._parts)

    @cached_property
    def _readings(self) -> dict[int, list[float]]:
        """The parts' values in each measured column."""
        found = {}
        for place in self._features or self._numbers:
            values = [each for each in map(rough_number, self._column(place)) if each is not None]
            is_varied = any(each % 1 for each in values) or (
                place and len(set(values)) > _FEWEST_VALUES
            )
            if values and (self._features or is_varied):
                found[place] = values
        return found

    @cached_property
    def _fields(self) -> list[int]:
        others = set(range(1, len(self._columns))) - self._readings.keys()
        return [place for place in others if not any(map(is_blank, self._column(place)))]


def _filled(cells: Cells) -> int:
    return sum(not is_blank(cell) for cell in cells)


def _digits(value: float) -> int:
    """The significant ones."""
    return len(f"{abs(value):.9e}".partition("e")[0].replace(".", "").rstrip("0"))


def _are_close(one: dict[int, float], other: dict[int, float]) -> bool:
    return other.keys() <= one.keys() and all(abs(one[p] - other[p]) < 1e-9 for p in other)
