"""Rows of limits, units and statistics are left out with a notice, and a part never is."""

import pandas as pd
import pytest

import demur
from demur.reports.sample import score_table
from demur.tables.labelled.labelling import label_rows
from demur.tables.reading.notices import Notices
from demur.tables.reading.reader import notices_of, read_chunks, read_table
from tests.tables.generated import inspected_parts, scored_parts

PARTS = inspected_parts(60)[["serial", "width", "depth", "label"]].replace("", "0.5")
SCHEMA = label_rows(PARTS, "label").schema
TABLES = {
    "named classes": PARTS,
    "numbered classes": PARTS.assign(label=PARTS.label.map({"ok": "0", "dent": "1", "crack": "2"})),
    "no classes": PARTS.drop(columns="label"),
}
LIMITS = [["USL", "5", "2"], ["LSL:", "2", "-1"], ["Nominal", "3", "0"], ["Unit", "mm", "furlong"]]
STATISTICS = {"Average": "mean", "Std. Dev.": "std", "Min": "min", "MAX": "max", "Total:": "sum"}


def saved(table, top=(), foot=(), above=()):
    rows = [*above, list(table.columns), *top, *table.to_numpy().tolist(), *foot]
    return "\n".join(",".join(row + [""] * (table.shape[1] - len(row))) for row in rows).encode()


def footer(table, names=STATISTICS):
    numbers = table.apply(pd.to_numeric, errors="coerce").dropna(axis="columns")
    return [[name, *map(str, numbers.agg(STATISTICS[name]).round(4))] for name in names]


def readings(content):
    """The cells and the notices: to fit, and to decide in chunks of several sizes."""
    if b"label" in content:
        table = read_table(content, target="label")
        yield table.to_numpy().tolist(), " ".join(notices_of(table))
    for rows in (7, 31, None):
        notices = Notices()
        table = pd.concat(read_chunks(content, schema=SCHEMA, rows=rows, notices=notices))
        yield table.to_numpy().tolist(), " ".join(notices.messages())


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    "top", [LIMITS, LIMITS[:1], [["", "[mm]", "µm"]], [["", "mm", "-"]], [["", "-", "-"]]]
)
def test_limits_and_units_under_the_header_are_left_out(table, top):
    for cells, notice in readings(saved(table, top=top)):
        assert cells == table.to_numpy().tolist()
        assert "left out: row 2 " in notice
        assert notice.count("row ") == len(top)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("names", [STATISTICS, ["Average"], ["Total:"], ["Min", "MAX"]])
def test_statistics_at_the_foot_are_left_out(table, names):
    for cells, notice in readings(saved(table, foot=footer(table, names))):
        assert cells == table.to_numpy().tolist()
        assert "left out: row 62 " in notice
        assert notice.count("row ") == len(names)


def test_limits_above_the_header_are_skipped():
    content = saved(PARTS, above=[["USL", "5", "2", "NA"], ["LSL", "2", "0", "NA"]])
    for cells, notice in readings(content):
        assert cells == PARTS.to_numpy().tolist()
        assert notice == "Rows above the header were skipped: row 1 ('USL'), row 2 ('LSL')."


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("name", ["Max", "Average", "Total", "Target"])
@pytest.mark.parametrize("place", [0, 30, 59])
def test_a_part_whose_id_is_a_caption_is_kept(table, name, place):
    table = table.copy()
    table.loc[place, "serial"] = name
    for cells, _ in readings(saved(table)):
        assert cells == table.to_numpy().tolist()


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_last_part_named_max_is_told_from_the_footer_below_it(table):
    table = table.copy()
    table.loc[59, "serial"] = "Max"
    for cells, _ in readings(saved(table, foot=footer(table, ["Average", "Std. Dev."]))):
        assert cells == table.to_numpy().tolist()


@pytest.mark.parametrize("value", ["average", "total", "LSL"])
@pytest.mark.parametrize("places", [[59], [30], [0], [3, 9, 59]])
def test_a_class_or_category_that_is_a_caption_is_kept(value, places):
    table = PARTS[["label", "width", "depth"]].copy()
    table.loc[places, "label"] = value
    for cells, _ in readings(saved(table)):
        assert cells == table.to_numpy().tolist()


def test_a_row_in_doubt_is_kept_with_a_notice():
    table = read_table(saved(TABLES["no classes"], foot=[["Max", "3.1", "0.2"]]), schema=SCHEMA)
    assert len(table) == 61
    assert "read as parts: row 62 ('Max')" in notices_of(table)[0]


def test_a_first_part_with_no_readings_is_no_row_of_units():
    for row in (["P1", "ND", "ND", "ok"], ["", "*", "*", ""], ["P1", "mm", "mm", ""]):
        assert len(read_table(saved(PARTS, top=[row]), target="label")) == 61


def test_a_clean_table_has_no_notice():
    assert {notice for _, notice in readings(saved(PARTS))} == {""}


def test_a_last_part_that_is_not_the_statistic_it_is_named_for_is_kept():
    table = TABLES["no classes"].copy()
    table.loc[59, "serial"] = "Max"
    for cells, notice in readings(saved(table, foot=footer(table))):
        assert cells == table.to_numpy().tolist()
        assert "read as parts: row 61 ('Max')" in notice


def test_a_report_passes_the_notices_on(mixed_model):
    sample = score_table(mixed_model, saved(inspected_parts(20), top=LIMITS), "new.csv")
    assert sample.size == 20
    assert "left out: row 2 ('USL')" in sample.warnings[0]


def test_a_fit_passes_the_notices_on(tmp_path):
    table = scored_parts(600)[0].astype(str)
    (tmp_path / "a.csv").write_bytes(saved(table, foot=[["StdDev", "0.3", "0.3"]]))
    model = demur.fit(tmp_path / "a.csv", "label", scores=True)
    assert "left out: row 602 ('StdDev')" in model.warnings[0]


def test_a_footer_is_left_out_though_a_note_follows_it():
    table = TABLES["numbered classes"]
    for cells, _ in readings(saved(table, foot=[*footer(table), ["Signed"]])):
        assert [row[0] for row in cells] == [*table.serial, "Signed"]
