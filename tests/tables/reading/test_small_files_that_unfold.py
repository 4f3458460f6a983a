import gzip
import zipfile

import openpyxl
import pytest

from demur.errors import InvalidInput, TooLarge
from demur.tables.reading.reader import read_table
from demur.tables.reading.workbooks import ODS_TABLE


@pytest.fixture
def book():
    made = openpyxl.Workbook()
    made.active.append(["width", "label"])
    made.active.append([1.5, "ok"])
    return made


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576"])
def test_a_far_cell_is_refused(book, tmp_path, cell):
    book.active[cell] = "stray"
    book.save(tmp_path / "parts.xlsx")
    with pytest.raises(TooLarge, match="row 1,048,576"):
        read_table(tmp_path / "parts.xlsx")


def test_a_far_cell_that_is_only_formatted_is_harmless(book, tmp_path):
    book.active["Z1048576"].number_format = "0.00"
    book.save(tmp_path / "parts.xlsx")
    assert read_table(tmp_path / "parts.xlsx").shape == (1, 2)


def test_a_cell_repeated_without_end_is_refused(tmp_path):
    content = (
        f'<t:table xmlns:t="{ODS_TABLE.strip("{}")}"><t:table-row t:number-rows-repeated="999999">'
        '<t:table-cell t:number-columns-repeated="999"><p>1</p></t:table-cell>'
        "</t:table-row></t:table>"
    )
    with zipfile.ZipFile(tmp_path / "parts.ods", "w") as archive:
        archive.writestr("content.xml", content)
    with pytest.raises(TooLarge, match="column 999"):
        read_table(tmp_path / "parts.ods")


@pytest.mark.parametrize("name", ["parts.csv.gz", "parts.jsonl.gz"])
def test_a_line_without_end_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"a" * 5_000_000))
    with pytest.raises(TooLarge, match="a line of over"):
        read_table(tmp_path / name)


def test_half_a_surrogate_pair_in_json_lines_is_refused(tmp_path):
    (tmp_path / "parts.jsonl").write_text('{"label": "\\ud800"}\n')
    with pytest.raises(InvalidInput, match="Line 1"):
        read_table(tmp_path / "parts.jsonl")
