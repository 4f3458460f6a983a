"""Merged cells, headers of two rows, and the formats other than CSV."""

import gzip
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from demur.errors import InvalidInput
from demur.tables.reading.reader import notices_of, read_chunks, read_table
from demur.tables.schema.features import Feature, Schema

FLAT = [["north", 2.5, "ok"], ["north", 2.75, "crack"], ["south", 3.0, "ok"]]
HEADER = ["supplier", "width", "label"]
BODY = [["P1", 2.5, 0.25, "ok"], ["P2", 2.75, 0.5, "crack"]]


def xlsx(folder, rows, merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(folder / "parts.xlsx")
    return folder / "parts.xlsx"


def ods(folder):
    def cell(value, more=""):
        if isinstance(value, float):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        opening = f'<table:table-cell office:value-type="string" {more}>'
        return f"{opening}<text:p>{value}</text:p></table:table-cell>"

    rows = [list(map(cell, row)) for row in [HEADER, *FLAT]]
    rows[1][0] = cell("north", 'table:number-rows-spanned="2"')
    rows[2][0] = "<table:covered-table-cell/>"
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        '<table:table table:name="parts"><table:table-row table:number-rows-repeated="2">'
        "<table:table-cell/></table:table-row>"
        + "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
        + "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(folder / "parts.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    return folder / "parts.ods"


WORKBOOKS = {
    "xlsx": lambda folder: xlsx(folder, [HEADER, *FLAT], ["A2:A3"]),
    "a merged title": lambda folder: xlsx(folder, [["label"], HEADER, *FLAT], ["A1:C1", "A3:A4"]),
    "two rows for a part": lambda folder: xlsx(
        folder, [HEADER, *FLAT], ["A4:A5", "B4:B5", "C4:C5"]
    ),
    "two columns for a name": lambda folder: xlsx(
        folder, [[a, None, b, c] for a, b, c in [HEADER, *FLAT]], [f"A{n}:B{n}" for n in (1, 2, 3)]
    ),
    "ods": ods,
    "xls": lambda folder: Path(__file__).with_name("files") / "merged.xls",
}


@pytest.mark.parametrize("name", WORKBOOKS)
def test_a_workbook_with_merged_cells_reads_as_the_flat_table(tmp_path, name):
    table = read_table(WORKBOOKS[name](tmp_path), target="label")
    assert (list(table.columns), table.to_numpy().tolist()) == (HEADER, FLAT)


@pytest.mark.parametrize("is_workbook", [True, False])
@pytest.mark.parametrize(
    ("upper", "lower", "merged"),
    [
        (["part", "Size", "", "label"], ["", "width", "depth", ""], ["A1:A2", "B1:C1", "D1:D2"]),
        (["part", "Size", "", "label"], ["", "width", "depth", ""], []),
    ],
)
def test_a_header_of_two_rows_names_columns_from_both(tmp_path, is_workbook, upper, lower, merged):
    rows = [upper, lower, *BODY]
    text = "\n".join(",".join(map(str, row)) for row in rows).encode()
    source = xlsx(tmp_path, rows, merged) if is_workbook else text
    table = read_table(source, target="label")
    assert list(table.columns) == ["part", "Size width", "Size depth", "label"]
    assert table.index.tolist() == [3, 4]
    assert "two rows" in notices_of(table)[0]
    for names in (["Size width", "Size depth"], ["width", "depth"]):
        schema = Schema(tuple(Feature(name, "number") for name in names))
        assert list(read_table(source, schema=schema).columns) == ["part", *names, "label"]


def test_names_that_recur_under_two_groups_are_told_apart():
    table = read_table(b",Left,,Right,,\npart,x,y,x,y,label\nP1,1,2,3,4,ok\n", target="label")
    assert list(table.columns) == ["part", "Left x", "Left y", "Right x", "Right y", "label"]


def test_a_title_is_no_part_of_the_names():
    table = read_table(b"March,,\nwidth,depth,label\n1,2,ok\n", target="label")
    assert list(table.columns) == ["width", "depth", "label"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.NDJSON", "a.jsonl.gz"])
def test_json_lines_may_differ_in_their_names(tmp_path, name):
    content = (
        b'\xef\xbb\xbf{"id": 12345678901234567890, "width": 1.234, "label": " ok"}\r\n\r\n'
        b'{"label": null, "width": NaN, "gauge": {"depth": 2}}\n'
    )
    (path := tmp_path / name).write_bytes(gzip.compress(content) if "gz" in name else content)
    table = read_table(path, target="label")
    assert table.to_dict("index") == {
        1: {"id": "12345678901234567890", "width": 1.234, "label": "ok", "gauge.depth": ""},
        3: {"id": "", "width": "", "label": "", "gauge.depth": "2"},
    }
    assert pd.concat(read_chunks(path, rows=1)).equals(table)


@pytest.mark.parametrize("line", ["[1, 2]", '{"a": ', "a,b"])
def test_a_bad_json_line_is_named(tmp_path, line):
    (path := tmp_path / "a.jsonl").write_text('{"a": 1}\n' + line)
    with pytest.raises(InvalidInput, match=r"Line 2 of .* is not a JSON object"):
        read_table(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("% Parts\n@RELATION parts\n@attribute label {ok,bad}\n@data\nok\n", "ARFF"),
        ("% A long preamble, of many lines\n" * 80 + "@relation parts\n", "ARFF"),
        ("K0100 2\r\nK1001 P-1\r\nK2002/1 width\r\n2.1\x140\x0f0.3\r\n", "Q-DAS"),
        ('"width,depth,label"\n"2.1,0.3,ok"\n', "quoted whole"),
        ('"width;""label""";;\n"2,1;""ok""";;\n', "quoted whole"),
        ('{"width": 2.1, "label": "ok"}\n', "JSON"),
        ("P1,north,2.1,ok\nP2,south,2.2,crack\n", "no header.*'P1'"),
        ("red,round,ok\nred,flat,ok\nblue,round,bad\n", "no header"),
    ],
)
def test_what_is_no_table_is_refused_with_what_to_save_instead(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_table(content.encode(), target="label")


@pytest.mark.parametrize("target", ["label", None])
@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Parts, March;\nwidth, mm;label\n1,5;ok\n2,5;bad\n", ["width, mm", "label"]),
        ("note;label\nbent, cut, torn, worn;bad\n;ok\n", ["note", "label"]),
        ("note,label\nbent; cut; torn; worn,bad\n,ok\n", ["note", "label"]),
    ],
)
def test_other_marks_in_titles_names_and_cells_are_no_separator(content, columns, target):
    assert list(read_table(content.encode(), target=target).columns) == columns
