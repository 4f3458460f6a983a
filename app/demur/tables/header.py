"""Which row of a table is its header, and which columns that row names."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from demur.errors import InvalidInput
from demur.messages import advice, option
from demur.tables.cells import Names, fold, parse_number, quote_all, spell

HEAD_ROWS = 50  # The header is among this many rows that are not empty.
UNNAMED = "Unnamed: "

Cells = Sequence[str | float]


class Wanted:
    """The names that a header should hold: the target, or a model's features."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = list(names)
        self._folded = set(map(fold, names))

    def count_in(self, cells: Cells) -> int:
        return len(self._folded.intersection(fold(spell(cell)) for cell in cells))


def find_header(head: Sequence[Cells], wanted: Wanted, table_name: str) -> int:
    """The index in `head` of the first wide row that holds the most wanted names.

    Titles and export details are narrow, so they are passed over even if they name the target.
    """
    widths = [len(cells) - cells.count("") for cells in head]
    usual = sorted(widths)[len(widths) // 2]
    counts = [wanted.count_in(cells) for cells in head]
    place = max(range(len(head)), key=lambda k: (counts[k], 2 * widths[k] > usual, -k))
    numbers = [_numbers(cells) for cells in head[: place + 1]]
    if counts[place]:  # Names may be numbers, but then they are distinct, and no data is above.
        header = numbers.pop()
        odd = len(set(header)) < len(header) or any(map(math.isnan, header))
        headless = (odd and len(header) == widths[place]) or any(
            len(above) > max(1, widths[place] / 2) and widths[k] >= widths[place]
            for k, above in enumerate(numbers)
        )
    else:
        headless = bool(wanted.names) and 2 * len(numbers[place]) > widths[place]
    if headless:
        shown = quote_all([spell(cell) for cell in head[place]], most=4)
        raise InvalidInput(
            f"{table_name} seems to have no header: it starts with values ({shown}), where the "
            f"names of the columns should be. Add a first row that names each column"
            + (f", with {quote_all(wanted.names)} among them." if wanted.names else ".")
        )
    return place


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
        remedy = advice(
            " Name what separates the cells with " + option("separator") + ".",
            otherwise=" Separate the cells with commas, semicolons or tabs.",
        )
        raise InvalidInput(
            f"There is no column {quote_all(absent)} in {table_name}. Its header names "
            f"{quote_all(list(header), most=40)}." + (remedy if len(header) == 1 else "")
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


def _numbers(cells: Cells) -> list[float]:
    parsed = (parse_number(str(cell).replace(",", ".")) for cell in cells if cell != "")
    return [number for number in parsed if number is not None]
