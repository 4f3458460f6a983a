"""Tells the rows of parts from rows of limits, units and statistics.

A part that is left out gets no decision, so a caption alone is never enough. The row must hold no
other text, such as a class or a date, and the table must bear the caption out. In doubt the row is
a part, with a notice. A row with no known caption is judged by its shape: see `shapes`.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Literal

from demur.tables.cells import Names, fold, spell
from demur.tables.reading.captions import (
    Cells,
    Record,
    caption,
    is_blank,
    is_term,
    is_unit,
    number_columns,
    rough_number,
)
from demur.tables.reading.header import Wanted
from demur.tables.reading.notices import Notices
from demur.tables.reading.shapes import RowPattern

SAMPLE_ROWS = 50  # The first rows show what a part looks like.
LONGEST_BLOCK = 30  # Of rows that are not parts.
TOTALLED_COLUMNS = 4
FEWEST_TOTALLED = 5  # With fewer parts, one may equal their mean by chance.


def only_parts(
    records: Iterator[Record], columns: Mapping[int, str], wanted: Wanted, notices: Notices
) -> Iterator[Record]:
    """The records that are parts. A run of captioned rows waits until what follows it is known."""
    head = list(islice(records, SAMPLE_ROWS))
    row_filter = _RowFilter([cells for _, cells in head], columns, wanted, notices)
    block: list[Record] = []
    at_top = True
    for record in chain(head, records):
        if len(block) < LONGEST_BLOCK and row_filter.is_suspect(record[1], at_top=at_top):
            block.append(record)
            continue
        if block:
            yield from row_filter.parts_among(block, "top" if at_top else None)
            block = []
        at_top = False
        row_filter.totals.add(record[1])
        yield record
    yield from row_filter.parts_among(block, None if at_top else "foot")


class _ColumnTotals:
    """The count, sum, least and greatest of a few columns, to check a footer against."""

    def __init__(self, places: Sequence[int]) -> None:
        self._columns = {place: [0, 0.0, math.inf, -math.inf] for place in places}

    def add(self, cells: Cells) -> None:
        for place, totals in self._columns.items():
            try:
                value: float | None = float(cells[place])
            except ValueError:
                value = rough_number(cells[place])
            except IndexError:
                return
            if value is not None and not math.isnan(value):
                totals[0] += 1
                totals[1] += value
                if not totals[2] <= value <= totals[3]:
                    totals[2:] = min(totals[2], value), max(totals[3], value)

    def confirms(self, word: str, cells: Cells) -> bool | None:
        """Whether the row holds this statistic of the parts above it. None if that is unknown."""
        if word not in ("sum", "mean", "min", "max"):
            return None
        matches = []
        for place, (count, total, least, greatest) in self._columns.items():
            shown = rough_number(cells[place]) if place < len(cells) else None
            if shown is not None and count >= FEWEST_TOTALLED:
                known = {"sum": total, "mean": total / count, "min": least, "max": greatest}
                digits = max(1, len(repr(shown).partition(".")[2]))
                matches.append(math.isclose(shown, known[word], abs_tol=0.51 * 10.0**-digits))
        return all(matches) if matches else None


class _RowFilter:
    """Judges rows against the first parts of the table, and the totals of all parts so far."""

    def __init__(
        self, head: Sequence[Cells], columns: Mapping[int, str], wanted: Wanted, notices: Notices
    ) -> None:
        self._columns, self._notices = columns, notices
        target, schema = wanted.target, wanted.schema
        places, names = {name: place for place, name in columns.items()}, Names(columns.values())
        self._target = None if target is None else places.get(names.find(target) or "")
        self._features = features = {
            places[name]: feature
            for feature in (schema.features if schema else ())
            if (name := names.find(feature.name))
        }
        self._categories = {
            place: set(map(fold, feature.categories))
            for place, feature in features.items()
            if feature.kind == "category"
        }
        self._sample = [
            cells
            for cells in head
            if not (caption(cells) or all(is_blank(cell) or is_unit(cell) for cell in cells))
        ]
        self._numbers = (number_columns(self._sample[:10]) | set(features)) - set(self._categories)
        own = self._numbers - {self._target}
        self._shape = RowPattern(self._sample, own, own & set(features))
        self._sample = [cells for cells in self._sample if not self._shape.is_unlike(cells)]
        self._missing = set(map(fold, (schema or wanted).missing.values))
        self._skipped = set[tuple[str | float, ...]]()
        # A word that opens several rows is a value of its column. Subtotals alone may recur.
        counts = Counter(filter(None, map(caption, head)))
        self._values = {key for key, n in counts.items() if n > 1 and not key[1].startswith("sub")}
        measured = [p for p in sorted(self._numbers, reverse=True) if p != self._target]
        self.totals = _ColumnTotals(measured[:TOTALLED_COLUMNS])

    def is_suspect(self, cells: Cells, *, at_top: bool) -> bool:
        if at_top and self._holds_units(cells):
            return True
        if not (found := caption(cells)):
            return self._is_unlike(cells)
        place, text = found[0], cells[found[0]]
        is_class = place == self._target and place not in self._numbers
        if is_class or fold(spell(text)) in self._categories.get(place, ()):
            return False
        if all(cell == text or is_blank(cell) or rough_number(cell) is not None for cell in cells):
            return found not in self._values or self._is_misfit(cells, place)
        self._values.add(found)
        return False

    def parts_among(
        self, block: Sequence[Record], edge: Literal["top", "foot"] | None
    ) -> Iterator[Record]:
        """The parts among a run of suspects, which may be above or below all parts."""
        words = {found[1] for _, cells in block if (found := caption(cells))}
        limits = self._shape.limits_among([cells for _, cells in block]) if edge else set()
        # Parts do not stand between the header and its limits or units.
        layout = [
            k
            for k, (_, cells) in enumerate(block)
            if edge == "top" and (k in limits or self._holds_units(cells, at_top=True))
        ]
        for k, (number, cells) in enumerate(block):
            found = caption(cells)
            if self._holds_units(cells, at_top=edge == "top"):
                self._notices.all_plausible = False
            elif not (
                k in limits
                or k < max(layout, default=0)
                or tuple(cells) in self._skipped
                or (self._is_borne_out(cells, words, at_edge=bool(edge)) if found else False)
                or (not found and edge == "foot" and self._is_statistic(cells))
            ):
                if found or (edge and not is_blank(cells[0])):
                    self._notices.add("doubtful", number, cells)
                self.totals.add(cells)
                yield number, cells
                continue
            elif found and found[0] in self._features:
                self._notices.all_plausible &= found[0] in self._categories
            if edge == "top" and not is_blank(cells[0]):  # Each lot may repeat them.
                self._skipped.add(tuple(cells))
            self._notices.add("skipped", number, cells)

    def _is_unlike(self, cells: Cells) -> bool:
        """A row with a class, or with one of the model's categories, is a part."""
        if not self._shape.is_unlike(cells):
            return False
        known = ((p, fold(spell(cells[p]))) for p in self._categories if p < len(cells))
        if any(value in self._categories[place] for place, value in known):
            return False
        return self._target is None or self._target >= len(cells) or is_blank(cells[self._target])

    def _is_statistic(self, cells: Cells) -> bool:
        return not is_blank(cells[0]) and any(
            self.totals.confirms(word, cells) for word in ("sum", "mean")
        )

    def _holds_units(self, cells: Cells, *, at_top: bool = False) -> bool:
        """Units where parts have numbers, and elsewhere nothing but a caption."""
        if at_top and self._is_unlike(cells) and self._shape.holds_units(cells, self._missing):
            return True
        found = caption(cells)
        named = found[0] if found and found[1] == "unit" else None
        filled = [
            (place, cell)
            for place, cell in enumerate(cells)
            if place != named and not is_blank(cell) and cell != self._columns.get(place)
        ]
        if not filled:  # Dashes alone say "no unit", where every part has an id or a class.
            return "-" in cells and bool(self._always_text)
        return any(place in self._numbers for place, _ in filled) and all(
            rough_number(cell) is None
            and (is_unit(cell) or (named is not None and place in self._numbers))
            for place, cell in filled
        )

    def _is_borne_out(self, cells: Cells, words: set[str], *, at_edge: bool) -> bool:
        place, word = caption(cells) or (0, "")
        own = self._column(place)
        among_ids = len(set(own)) == len(own) and place not in self._categories
        misfit = self._is_misfit(cells, place)
        in_company = len(words) > 1
        if is_term(word):
            return among_ids or misfit or in_company
        beside_term = any(map(is_term, words))
        if not (self._sample and (at_edge or beside_term)) or (place, word) in self._values:
            return False
        confirmed = self.totals.confirms(word, cells)
        if word in ("max", "min"):  # Also people's names.
            paired = {"max", "min"} <= words and (misfit or beside_term)
            return paired if confirmed is None else confirmed and (in_company or misfit)
        if word == "nominal":  # Also the name of a master part.
            return in_company and (misfit or beside_term)
        if confirmed is not None:
            return misfit or (confirmed and (among_ids or in_company))
        return misfit or (in_company and (among_ids or beside_term))

    def _is_misfit(self, cells: Cells, caption_place: int) -> bool:
        """A caption among numbers, no text where every part has some, or a class such as 0.57."""
        if caption_place in self._numbers or self._always_text - {caption_place}:
            return True
        if self._target is None or not (classes := self._column(self._target)):
            return False
        is_whole = self._target < len(cells) and _is_whole(cells[self._target])
        return not is_whole and all(map(_is_whole, classes))

    @cached_property
    def _always_text(self) -> set[int]:
        return {
            place
            for place in self._columns.keys() - self._numbers
            if len(column := self._column(place)) > 1
            and not any(is_blank(cell) or rough_number(cell) is not None for cell in column)
        }

    def _column(self, place: int) -> list[str | float]:
        return [cells[place] for cells in self._sample if place < len(cells)]


def _is_whole(cell: str | float) -> bool:
    return (number := rough_number(cell)) is not None and number.is_integer()
