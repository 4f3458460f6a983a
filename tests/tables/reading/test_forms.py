"""Each way in which people save a table gives the clean table's rows, or says what is wrong."""

import gzip
import re
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest

from demur.errors import InvalidInput
from demur.tables.labelled.labelling import label_rows
from demur.tables.reading.options import ReadOptions
from demur.tables.reading.reader import read_chunks, read_table
from demur.tables.schema.encoding import encode_table
from tests.tables.generated import inspected_parts

CLEAN = (
    inspected_parts(80)
    .replace("east", "Müller, Söhne")
    .assign(
        mass=np.random.default_rng(0).uniform(500, 5000, 80).round(2).astype(str),
        cycles=np.random.default_rng(1).integers(0, 5000, 80).astype(str),
        made=pd.date_range("2024-01-01", periods=8).strftime("%Y-%m-%d").repeat(10),
    )
)
NUMBERS = ["width", "depth", "mass", "cycles"]
TYPED = CLEAN.assign(
    **{name: pd.to_numeric(CLEAN[name]) for name in NUMBERS}, made=pd.to_datetime(CLEAN.made)
)
ROWS = label_rows(CLEAN, "label")


def text(table=CLEAN, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n", **options})


def changed(names, change):
    return CLEAN.assign(**{name: CLEAN[name].map(change) for name in names})


def grouped(marks):
    def change(cell):
        return f"{float(cell):,}".removesuffix(".0").translate(str.maketrans(",.", marks))

    commas = changed(["width", "depth"], lambda cell: cell.replace(".", marks[1]))
    mass = CLEAN.mass.map(lambda cell: f"{float(cell):,.2f}".translate(str.maketrans(",.", marks)))
    return commas.assign(mass=mass, cycles=CLEAN.cycles.map(change))


def with_cell(column, change, row=5):
    table = CLEAN.copy()
    table.loc[row, column] = change(table.loc[row, column])
    return table


COMMAS = changed(NUMBERS, lambda cell: cell.replace(".", ","))
TEXTS = {
    "semicolons, all quoted": text(sep=";", quoting=1),
    "tabs": text(sep="\t"),
    "bars": text(sep="|"),
    "bom, decimal commas": "\ufeff" + text(COMMAS, sep=";", lineterminator="\r\n"),
    "bare returns": text(COMMAS, sep=";", lineterminator="\r"),
    "quoted decimal commas": text(COMMAS),
    "thousands commas": text(grouped(",.")),
    "thousands points": text(grouped(".,"), sep=";"),
    "thousands spaces": text(grouped("\N{NO-BREAK SPACE},"), sep=";"),
    "titles": "Parts, March\n\nTarget,label\n" + text(sep=";"),
    "padded titles": "Parts,,,,,,,,\nlabel,,,,,,,,\n,,,,,,,,\n" + text(),
    "sep line": "sep=;\n" + text(sep=";"),
    "empty rows": text().replace("\nP00003", "\n\n  \n,,,,,,,,\nP00003") + ",,,,,,,,\n\n",
    "totals": text() + "Total,280.1,50.2,,,,9000,100,\n",
    "totals with a sum for a class": text() + "Total,280.1,50.2,,,80,9000,100,\n",
    "short totals": text() + "Total,280.1\n",
    "spaces": text(changed(CLEAN, " {} ".format).rename(columns=" {} ".format)),
    "trailing separator": text().replace("\n", ",\n"),
    "trailing separator below the header": re.sub(r"(\d)\n", r"\1,\n", text()),
    "an index": text(index=True),
    "a counter": text(CLEAN.assign(n=np.random.default_rng(0).permutation(80) + 1)),
    "a numeric id": text(CLEAN.assign(part_id=np.arange(80) * 37)),
    "target in capitals": text(CLEAN.rename(columns={"label": "LABEL"})),
    "class in capitals": text(with_cell("label", str.upper)),
    "category in capitals": text(with_cell("shift", str.title)),
    "category with a full stop": text(with_cell("shift", "{}.".format)),
    "class padded with a null": text(with_cell("label", "{}~".format)).replace("~", "\0"),
    "loose accents": normalize("NFD", text()),
    "minus signs": text(changed(["depth"], lambda cell: cell.replace("-", "\N{MINUS SIGN}"))),
    **{
        f"missing as {mark}": text(changed(["depth", "supplier"], lambda c, mark=mark: c or mark))
        for mark in ("NA", "n/a", "#N/A", "?")
    },
    **{
        f"dates as {form}": text(CLEAN.assign(made=TYPED.made.dt.strftime(form)))
        for form in ("%d/%m/%Y", "%d.%m.%y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ")
    },
}


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)


FILES = {
    "parts.tsv.GZ": lambda path: path.write_bytes(gzip.compress(text(sep="\t").encode())),
    "parts.parquet": lambda path: TYPED.to_parquet(path, row_group_size=30),
    "indexed.parquet": lambda path: TYPED.set_index("serial").to_parquet(path),
    "parts.xlsx": lambda path: workbook(path, notes=pd.DataFrame({"about": ["x"]}), data=TYPED),
    "text.xlsx": lambda path: workbook(path, data=COMMAS.assign(width=TYPED.width)),
}


def assert_clean(source, **options):
    """Both to fit, and to decide in chunks with the clean table's model."""
    options = ReadOptions(**options)
    rows = label_rows(read_table(source, options, target="label"), "label")
    assert (rows.schema.features, rows.classes) == (ROWS.schema.features, ROWS.classes)
    assert rows.digest() == ROWS.digest()
    chunks = read_chunks(source, options, schema=ROWS.schema, rows=25)
    xs, warnings = zip(*(encode_table(chunk, ROWS.schema) for chunk in chunks), strict=True)
    np.testing.assert_array_equal(np.concatenate(xs)[:80], ROWS.x)
    assert not any(row for chunk in warnings for row in chunk)


def test_the_clean_table_has_its_id_and_its_dates_left_out():
    assert ROWS.schema.names == ("width", "depth", "shift", "supplier", "mass", "cycles")
    assert ROWS.schema.features[3].categories == ("Müller, Söhne", "north", "south")
    np.testing.assert_array_equal(ROWS.x[:, [0, 1, 4, 5]], TYPED[NUMBERS])
    serial, made = ROWS.warnings
    assert re.match("Column 'serial' was left out.*identifier", serial)
    assert re.match("Column 'made' was left out.*dates", made)


@pytest.mark.parametrize("form", TEXTS)
def test_a_form_of_text(form):
    assert_clean(TEXTS[form].encode())


@pytest.mark.parametrize("name", FILES)
def test_a_kind_of_file(tmp_path, name):
    FILES[name](tmp_path / name)
    assert_clean(tmp_path / name)


@pytest.mark.parametrize("frame", [CLEAN, TYPED, TYPED.convert_dtypes(), COMMAS.set_axis([7] * 80)])
def test_a_data_frame_is_read_and_left_as_it_was(frame):
    before = frame.copy()
    assert_clean(frame)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        (text().encode("cp1252"), "encoding", "cp1252"),
        (text(sep="\t").encode("utf-16"), "encoding", "utf-16"),
        (text(CLEAN.replace("Müller, Söhne", "M"), sep="~").encode(), "separator", "~"),
    ],
    ids=["cp1252", "utf-16", "tildes"],
)
def test_what_the_file_does_not_show_is_asked_for(content, option, value):
    with pytest.raises(InvalidInput, match=f"--{option}"):
        read_table(content, target="label")
    table = read_table(content, ReadOptions(**{option: value}), target="label")
    assert table[NUMBERS].to_numpy().tolist() == CLEAN[NUMBERS].to_numpy().tolist()


def test_of_two_sheets_that_hold_the_target_one_must_be_named(tmp_path):
    workbook(path := tmp_path / "two.xlsx", March=TYPED[:9], April=TYPED)
    with pytest.raises(InvalidInput, match=r"'March', 'April'.*--sheet"):
        read_table(path, target="label")
    with pytest.raises(InvalidInput, match=r"'May'.*'March', 'April'"):
        read_table(path, ReadOptions(sheet="May"))
    for sheet in ("april", "2"):
        assert_clean(path, sheet=sheet)


@pytest.mark.parametrize(
    ("content", "as_point", "as_comma"),
    [
        (b"a;label\n12;x\n1,234;y\n", "1234", "1.234"),
        (b"a;label\n12;x\n1.234;y\n", "1.234", "1234"),
        (b'a,label\n0.5,x\n"1,234",y\n', "1234", "1.234"),
        (b"a;label\n0,5;x\n1.234;y\n", "1.234", "1234"),
    ],
)
def test_a_number_with_two_meanings_is_not_guessed(content, as_point, as_comma):
    with pytest.raises(InvalidInput, match=r"'1[.,]234' in row 3 of column 'a'.*--decimal"):
        read_table(content, target="label")
    for decimal, cell in (("point", as_point), ("comma", as_comma)):
        assert read_table(content, ReadOptions(decimal=decimal), target="label").a[3] == cell


def test_the_decimal_mark_of_the_first_chunk_holds_for_the_rest():
    chunks = read_chunks(b"a;b\n0,5;1\n1,234;1.234\n", rows=1)
    assert pd.concat(chunks).to_numpy().tolist() == [["0.5", "1"], ["1.234", "1234"]]


def test_only_numbers_are_respelt():
    content = b"a;lot;size;code;label\n0,5;1.234;1,5;10.100.200;0,5\n1,5;1,5;large;x;1,5\n"
    table = read_table(content, target="label", text=["LOT"])
    assert table.loc[2].tolist() == ["0.5", "1.234", "1,5", "10.100.200", "0,5"]


@pytest.mark.parametrize("target", ["label", "2", "66"])
def test_a_table_with_no_header_is_told_so(target):
    with pytest.raises(InvalidInput, match="no header"):
        read_table(b"2,1,38.5,?,2\n1,9,39.2,66,2\n2,1,38.3,?,1\n", target=target)


def test_a_header_of_numbers_and_a_class_named_as_the_target_are_no_trouble():
    table = read_table(b",400.5,401.5,crack\n0,1,2,crack\n1,3,4,ok\n", target="crack")
    assert table.crack.tolist() == ["crack", "ok"]


@pytest.mark.parametrize("form", ["{}%", "${}", "{} mm", "({})"])
def test_numbers_that_all_carry_a_unit_are_not_taken_for_categories(form):
    with pytest.raises(InvalidInput, match=r"'mass'.*row 2 has"):
        label_rows(changed(["mass"], form.format), "label")


def test_a_stray_cell_is_named_by_its_row_in_the_file():
    content = "Parts\n\n" + text(with_cell("mass", lambda cell: "see note"))
    with pytest.raises(InvalidInput, match=r"'mass'.*row 9 has 'see note'"):
        label_rows(read_table(content.encode(), target="label"), "label")
    with pytest.raises(InvalidInput, match=r"Row 9: .*'mass'.*'see note'"):
        encode_table(read_table(content.encode(), schema=ROWS.schema), ROWS.schema)


def test_columns_take_the_spelling_of_a_model():
    content = text(CLEAN.rename(columns=str.upper).iloc[:, ::-1]).encode()
    assert list(read_table(content, schema=ROWS.schema).columns) == list(CLEAN.columns[::-1])
    with pytest.raises(InvalidInput, match="no column 'mass'"):
        read_table(CLEAN.drop(columns="mass"), schema=ROWS.schema)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((name, b"a,b\n1,2\n") for name in ("bad.parquet", "bad.csv.gz")),
        *((name, b"") for name in ("bad.parquet", "bad.xlsx", "bad.csv.gz", "old.xls")),
        ("bad.xlsx", b"PK\x03\x04 cut short"),
        ("old.xls", b"\xd0\xcf\x11\xe0 cut short"),
    ],
)
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInput, match=name):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    "option", [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "hex"}, {"sheet": "1"}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InvalidInput, match=f"--{next(iter(option))}"):
        read_table(b"a,b\n", ReadOptions(**option))
