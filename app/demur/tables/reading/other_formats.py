"""Text that is not a table of separated cells, refused by what it is."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress

from demur.errors import InvalidInput
from demur.tables.reading.header import Wanted

_ARFF = re.compile(r"@(relation|attribute)\s", re.IGNORECASE)
_QDAS = re.compile(r"K(0100|[12]00[12])(/\d+)? ")
_MARKUP = re.compile(r"<(\?xml|!doctype|html|head|meta|table|style)\b|MIME-Version:", re.IGNORECASE)
_JSON = re.compile(r'\[?\s*\{\s*("[^"]*"\s*:|$)|\[$')


def refuse_other_formats(head: Sequence[str], separators: str, wanted: Wanted, name: str) -> None:
    """`head` is the first lines of the text."""
    lines = [text for line in head if (text := line.strip())]
    if not lines:
        return
    if any(map(_ARFF.match, lines)) or (len(lines) > 9 and all(x[0] == "%" for x in lines)):
        raise InvalidInput(
            f"{name} is in Weka's ARFF format, which is not read. Save it as CSV: the names of the "
            "attributes in the first row, then the rows below @data."
        )
    if sum(bool(_QDAS.match(line)) for line in lines) > 1 or lines[0].startswith("K0100 "):
        raise InvalidInput(
            f"{name} is in the Q-DAS transfer format (.dfq), which is not read. Export the "
            "measurements as CSV, with a row for each part and a column for each characteristic."
        )
    if _MARKUP.match(lines[0]):
        raise InvalidInput(
            f"{name} holds HTML or XML, not separated cells. Open it in a spreadsheet, and save it "
            "as .xlsx or CSV."
        )
    if _JSON.match(lines[0]):
        raise InvalidInput(
            f"{name} holds JSON, not separated cells. Send JSON as application/json, or save it "
            "in a file that ends in .jsonl, with one object on each line."
        )
    if all(_is_quoted_whole(line, separators, wanted) for line in lines):
        raise InvalidInput(
            f"Each line of {name} is quoted whole, so it is one cell. A spreadsheet saves it so "
            "when it has opened a CSV file into one column. Use the original file, or split the "
            "column with Text to Columns and save it again."
        )


def _is_quoted_whole(line: str, separators: str, wanted: Wanted) -> bool:
    if line.startswith('"'):
        with suppress(csv.Error):
            cells = next(csv.reader([line.rstrip(separators)], strict=True))
            splits = len(cells) == 1 and any(mark in cells[0] for mark in separators)
            return splits and not wanted.count_in(cells)
    return False
