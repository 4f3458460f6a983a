"""The words that open a row of limits, units or statistics, and the spellings of units."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from demur.tables.cells import parse_number

Cells = Sequence[str | float]
"""A row: text without its outer spaces or, from a workbook or JSON, numbers."""
Record = tuple[int, Cells]
"""A row that is not empty, with its number as a spreadsheet counts it."""

# Terms of the trade, which nobody gives to a part.
_TERMS = re.compile(
    r"[ul][sct]l|[uo][st]g|sub ?totals?|grand total|units? of measure(ment)?|uom|[cp]pk"
    r"|(upper|lower|high|low|hi|lo|max|min) ?(spec(ification)?|control|tol(erance)?|limit)( limit)?"
    r"|tolerance|(plus|minus) tol|tol (plus|minus)|st(an)?d(ard)? ?dev(iation)?( [sp])?|stdev ?[sp]"
)
# Everyday words, which may also be an id, a class or a category. Each has one usual spelling.
_WORDS = {
    **dict.fromkeys(("total", "totals", "sum"), "sum"),
    **dict.fromkeys(("average", "avg", "mean"), "mean"),
    **dict.fromkeys(("max", "maximum"), "max"),
    **dict.fromkeys(("min", "minimum"), "min"),
    **dict.fromkeys(("unit", "units"), "unit"),
    **dict.fromkeys(("nominal", "nom", "target", "target value", "nominal value"), "nominal"),
    **dict.fromkeys(("std", "sd", "sigma"), "sd"),
    **{word: word for word in ("median", "range", "count", "variance", "cp", "pp", "tol")},
}
_UNIT = re.compile(
    r"\[.{0,12}\]|\(\D{1,12}\)|%|°[CF]?|[mµμuckMGn]?(m|g|s|N|Nm|Pa|V|A|W|Hz|J|l|L|bar|Ω|[oO]hm)[²³23]?"
    r"(/\w{1,4}|[ _]?(dc|ac|rms|pp|DC|AC|RMS))?"
    r"|in|inch|mil|deg ?[CF]?|rad|psi|lbf?|rpm|ppm|dB|K|min|sec|h|H(V|RC|B)|pcs"
)
_FILLER = re.compile(r"-*|[\N{EN DASH}\N{EM DASH}]|#[A-Z/0]+[!?]")
_DECORATION = re.compile(r"[\W_]+")
_LONGEST = 40


def caption(cells: Cells) -> tuple[int, str] | None:
    """The column and the usual spelling of the row's first cell, if that is such a word."""
    for place, cell in enumerate(cells):
        if cell != "":
            word = _word(cell) if isinstance(cell, str) and len(cell) < _LONGEST else None
            return (place, word) if word else None
    return None


def is_term(word: str) -> bool:
    return word not in _WORDS.values()


def is_unit(cell: str | float) -> bool:
    return isinstance(cell, str) and bool(_UNIT.fullmatch(cell))


def is_blank(cell: str | float) -> bool:
    """Empty, a mark for a missing value, a dash, or a formula's error."""
    if not isinstance(cell, str):
        return math.isnan(cell)
    return bool(_FILLER.fullmatch(cell)) or math.isnan(parse_number(cell) or 0.0)


def rough_number(cell: str | float) -> float | None:
    """The number in a cell before the decimal mark is known: enough to tell numbers from text."""
    if not isinstance(cell, str):
        return cell
    whole, mark, rest = cell.lstrip("±").replace(",", ".").rpartition(".")
    number = parse_number("".join((whole.replace(".", "") + mark + rest).split()))
    return None if number is None or math.isnan(number) or cell.count(".") > 1 else number


def number_columns(rows: Sequence[Cells]) -> set[int]:
    """The columns in which most of the filled cells are numbers."""
    votes: dict[int, int] = {}
    for cells in rows:
        for place, cell in enumerate(cells):
            if rough_number(cell) is not None:
                votes[place] = votes.get(place, 0) + 1
            elif not is_blank(cell):
                votes[place] = votes.get(place, 0) - 1
    return {place for place, lead in votes.items() if lead > 0}


@lru_cache(maxsize=1024)
def _word(cell: str) -> str | None:
    if cell[-1].isdigit():
        return None
    text = _DECORATION.sub(" ", cell.casefold()).strip()
    return _WORDS.get(text) or (text if _TERMS.fullmatch(text) else None)
