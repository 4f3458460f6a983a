"""Which row of a table is its header, and which columns that row names."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from demur.errors import InvalidInput
from demur.messages import advice, option
from demur.tables.cells import UNNAMED, Names, fold, parse_number, quote_all, spell
from demur.tables.reading.captions import (
    Cells,
    caption,
    is_blank,
    is_unit,
    number_columns,
    rough_number,
)
from demur.tables.schema.features import Schema
from demur.tables.schema.missing import MissingValues

HEAD_ROWS = 50  # The header is among this many rows that are not empty.
OTHER_TEXT = (
    " If it is JSON, XML, HTML, ARFF or Q-DAS, or each line is quoted whole, save it as plain CSV."
)


@dataclass(frozen=True)
class Wanted:
    """What the caller knows of a table before it is read, as `read_table` describes it."""

    target: str | None
    schema: Schema | None
    missing: MissingValues

    @cached_property
    def names(self) -> list[str]:
        """Those that the header must hold."""
        target = [] if self.target is None else [self.target]
        return [*(self.schema.names if self.schema else ()), *target]

    def count_in(self, cells: Cells) -> int:
        return len(self._folded.intersection(fold(spell(cell)) for cell in cells))

    @cached_property
    def _folded(self) -> set[str]:
        return set(map(fold, self.names))


def find_header(head: Sequence[Cells], wanted: Wanted, table_name: str) -> int:
    """The index in `head` of the first wide row that holds the most wanted names.

    Titles and export details are narrow, so they are passed over even if they name the target.
    """
    widths = [len(cells) - cells.count("") for cells in head]
    usual = sorted(widths)[len(widths) // 2]
    counts = [wanted.count_in(cells) for cells in head]
    limits = [bool(caption(cells) and _numbers(cells)) for cells in head]
    place = max(
        range(len(head)), key=lambda k: (counts[k], not limits[k], 2 * widths[k] > usual, -k)
    )
    numbers = [_numbers(cells) for cells in head[: place + 1]]
    if counts[place]:  # Names may be numbers, but then they are distinct, and no data is above.
        header = numbers.pop()
        odd = len(set(header)) < len(header) or any(map(math.isnan, header))
        values = [
            k
            for k, above in enumerate(numbers)
            if len(above) > max(1, widths[place] / 2) and widths[k] >= widths[place]
            if not limits[k]
        ]
        if odd and len(header) == widths[place]:
            values.append(place)
    else:
        numeric = 2 * len(numbers[place]) > widths[place]
        headless = wanted.names and (numeric or _is_like(head[place], head[place + 1 :]))
        values = [place] if headless else []
    if values:
        shown = quote_all([spell(cell) for cell in head[values[0]]], most=4)
        raise InvalidInput(
            f"{table_name} seems to have no header: it starts with values ({shown}), where the "
            f"names of the columns should be. Add a first row that names each column"
            + (f", with {quote_all(wanted.names)} among them." if wanted.names else ".")
            + OTHER_TEXT
        )
    return place


def join_header(head: Sequence[Cells], place: int, wanted: Wanted) -> tuple[int, Cells] | None:
    """If row `place` is one of a header's two rows: the upper one's index, and the names."""
    own = [spell(cell) for cell in head[place] if cell != ""]
    for top in (place, place - 1):
        if not 0 <= top < len(head) - 1:
            continue
        names = _joined_names(head[top], head[top + 1], head[top + 2 : top + 12], wanted)
        if names is None or wanted.count_in(names) < wanted.count_in(own):
            continue
        # A row above names that are complete is a title, unless the model's names need it.
        incomplete = len(set(own)) < len(names) - names.count("") and (
            len(set(own)) < len(own) or len(head[top]) - head[top].count("") > 1
        )
        repeats = any(a == b != "" for a, b in zip(head[top], head[top + 1], strict=False))
        if top == place or incomplete or repeats or wanted.count_in(names) > wanted.count_in(own):
            return top, names
    return None


def _joined_names(
    upper: Cells, lower: Cells, body: Sequence[Cells], wanted: Wanted
) -> list[str] | None:
    """None unless a name of `upper` spans several columns, which `lower` tells apart."""
    pairs = [(spell(a), spell(b)) for a, b in zip_longest(upper, lower, fillvalue="")]
    own = {place: below for place, (above, below) in enumerate(pairs) if below not in ("", above)}
    if _numbers(lower) or _numbers(upper) or all(map(is_unit, own.values())):
        return None
    groups, spanned = [above for above, _ in pairs], set()
    for place in own:
        if place - 1 in own and groups[place - 1] and groups[place] in ("", groups[place - 1]):
            groups[place] = groups[place - 1]
            spanned |= {place - 1, place}
    numeric = number_columns(body)
    for place, name in own.items():  # A part has text under a lone name, or text that recurs.
        if groups[place] and place not in spanned and place not in numeric:
            return None
        if any(place < len(cells) and cells[place] == name for cells in body):
            return None
    if not spanned & numeric:
        return None
    names = []
    for place, group in enumerate(groups):
        name = own.get(place, "")
        joined = f"{group} {name}".strip()
        alone = list(own.values()).count(name) == 1 and wanted.count_in([name])
        names.append(name if alone and not wanted.count_in([joined]) else joined)
    return names


def name_columns(header: Cells, body: Sequence[Cells]) -> dict[int, str]:
    """Each column's name by its index. One with neither a name nor a value is no column."""
    names = {}
    for place, cell in enumerate(header):
        if name := spell(cell):
            names[place] = name
        elif any(place < len(cells) and cells[place] != "" for cells in body):
            names[place] = f"{UNNAMED}{place}"
    return names


def respell_columns(header: Sequence[str], names: Collection[str]) -> list[str]:
    """The header, with these names in place of its own spellings of them."""
    columns, taken = Names(header), set(names)
    spellings = {found: name for name in names if (found := columns.find(name)) not in taken}
    return [spellings.get(column, column) for column in header]


def find_columns(header: Sequence[str], names: Sequence[str], table_name: str) -> list[str]:
    """These names as the header spells them. Any that it lacks is refused."""
    columns = Names(header)
    found = [columns.find(name) for name in names]
    if absent := [name for name, column in zip(names, found, strict=True) if column is None]:
        unsplit = len(header) == 1 and not header[0].isalnum()
        remedy = advice(
            " Name what separates the cells with " + option("separator") + ".",
            otherwise=" Separate the cells with commas, semicolons or tabs.",
        )
        raise InvalidInput(
            f"There is no column {quote_all(absent)} in {table_name}. Its header names "
            f"{quote_all(list(header), most=40)}." + (remedy + OTHER_TEXT if unsplit else "")
        )
    return [column for column in found if column is not None]


def require_distinct(header: Sequence[str]) -> None:
    """Refuse a header that names a column twice."""
    repeated = [name for name, count in Counter(header).items() if count > 1]
    if repeated:
        raise InvalidInput(
            f"More than one column is named {quote_all(repeated)}. The table needs a header "
            "that gives each column a name of its own."
        )


def _is_like(first: Cells, body: Sequence[Cells]) -> bool:
    """Whether a row has numbers just where those below it have, or else mostly their values."""
    if numeric := number_columns(body):
        filled = {place for place, cell in enumerate(first) if not is_blank(cell)}
        own = {place for place in filled if rough_number(first[place]) is not None}
        return bool(own) and own == numeric & filled
    recurring = {
        p for cells in body for p, cell in enumerate(cells[: len(first)]) if cell == first[p]
    }
    return 2 * len(recurring) > len(first)


def _numbers(cells: Cells) -> list[float]:
    parsed = (parse_number(str(cell).replace(",", ".")) for cell in cells if cell != "")
    return [number for number in parsed if number is not None]
