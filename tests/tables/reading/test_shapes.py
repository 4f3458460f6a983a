"""Rows of limits and units that no list of words knows, and parts that resemble them."""

import gzip

import numpy as np
import pandas as pd
import pytest

from demur.errors import InvalidInput
from demur.tables.reading.notices import Notices
from demur.tables.reading.options import ReadOptions
from demur.tables.reading.reader import notices_of, read_chunks, read_table
from demur.tables.schema.features import Feature, Schema
from demur.tables.schema.missing import MissingValues

SCHEMA = Schema((Feature("vout", "number"), Feature("idd", "number")), ("serial", "result"))


def parts(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "serial": [f"S{n:04}" for n in range(count)],
            "vout": rng.normal(3.3, 0.06, count).round(3),
            "idd": rng.normal(12, 0.9, count).round(2),
            "result": rng.choice(["PASS", "FAIL"], count),
        }
    ).astype(str)


FORMS = {
    "plain": parts(70),
    "few": parts(8),
    "no classes": parts(70).drop(columns="result"),
    "counted": parts(70).assign(serial=[str(n) for n in range(70)]),
    "numbered classes": parts(70).assign(result=["0", "1"] * 35),
    "named stations": parts(70).assign(serial=["left", "right"] * 35),
}
TOPS = {
    "arrows": ["Upper Limit ----->,3.40,13.5", "Lower Limit ----->,3.20,10.5"],
    "German": ["Untere Grenze,3.2,10.5", "Obere Grenze,3.4,13.5", "Soll,3.3,12"],
    "Japanese": ["規格値,3.25,11", "上限,3.4,13.5", "下限,3.2,", "単位,ボルト,ミリアンペア"],
    "units": [",Vdc,mA_rms"],
    "strange units": [",Volt eff.,counts"],
    "ranges": ["Spez.,3.2..3.4,<13.5"],
}


def saved(table, top=(), foot=()):
    rows = [",".join(table.columns), *top, *map(",".join, table.to_numpy()), *foot]
    return "\n".join(row + "," * (table.shape[1] - 1 - row.count(",")) for row in rows).encode()


def readings(content):
    if b"result" in content:
        table = read_table(content, target="result")
        yield table.to_numpy().tolist(), " ".join(notices_of(table))
    notices = Notices()
    table = pd.concat(read_chunks(content, schema=SCHEMA, rows=7, notices=notices))
    yield table.to_numpy().tolist(), " ".join(notices.messages())


@pytest.mark.parametrize("table", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("top", TOPS.values(), ids=TOPS)
def test_limits_and_units_are_known_by_their_shape(table, top):
    for cells, notice in readings(saved(table, top)):
        assert cells == table.to_numpy().tolist()
        assert "left out: row 2 " in notice and notice.count("row ") == len(top)


def test_they_are_known_at_the_foot_without_captions_and_when_each_lot_repeats_them():
    table, limits = FORMS["plain"], TOPS["German"]
    sums = ",".join(str(table[name].astype(float).sum().round(3)) for name in ("vout", "idd"))
    lots = saved(table, limits).replace(
        b"S0060", "".join(f"{x},\n" for x in limits).encode() + b"S0060"
    )
    for content in (
        saved(table, foot=limits),
        saved(table, foot=[f"Summe,{sums}"]),
        saved(table, [",3.4,13.5", ",3.2,10.5"]),
        lots,
    ):
        for cells, notice in readings(content):
            assert cells == table.to_numpy().tolist() and "left out" in notice


@pytest.mark.parametrize("names", [["golden", "master"], ["NOREAD", "NOREAD"], ["", ""]])
@pytest.mark.parametrize("columns", [3, 4])
def test_parts_with_odd_ids_are_kept(names, columns):
    for seed in range(40):
        table = parts(20, seed).iloc[:, :columns]
        table.loc[[0, 1], "serial"] = table.loc[[18, 19], "serial"] = names
        for cells, _ in readings(saved(table)):
            assert cells == table.to_numpy().tolist()


def test_the_latest_parts_are_kept_though_they_have_no_id_or_class_yet():
    for seed in range(20):
        table = parts(60, seed)
        table.loc[58 - seed :, ["serial", "result"]] = ""
        assert {(len(cells), notice) for cells, notice in readings(saved(table))} == {(60, "")}


def test_parts_that_only_lack_a_class_are_kept_with_no_notice():
    for table in (FORMS["plain"], FORMS["named stations"]):
        first = [f"{table.serial[0]},3.4,13.5", f"{table.serial[1]},3.2,10.5"]
        assert {(len(cells), notice) for cells, notice in readings(saved(table, first))} == {
            (72, "")
        }


def test_a_lone_row_in_doubt_is_kept_with_a_notice():
    for cells, notice in readings(saved(FORMS["plain"], [*TOPS["arrows"], "golden,3.312,12.07"])):
        assert len(cells) == 71 and "read as parts: row 4 ('golden')" in notice


def test_a_part_whose_gauges_failed_is_no_row_of_units():
    table = FORMS["no classes"]
    assert len(read_table(saved(table, ["NOREAD,ERR,ERR"]), schema=SCHEMA)) == 71
    assert len(read_table(saved(table[["vout", "idd"]], ["OPEN,OVLD"]), schema=SCHEMA)) == 71
    declared = MissingValues(("ND",))
    assert (
        len(read_table(saved(FORMS["plain"], [",ND,ND"]), target="result", missing=declared)) == 71
    )


def test_a_file_is_read_by_its_content_whatever_its_name(tmp_path):
    table, path = parts(5), tmp_path / "parts.xls"
    text = table.to_csv(sep="\t", index=False)
    path.write_text(text, "utf-16")
    with pytest.raises(InvalidInput, match=r"text, not a workbook.*utf-16"):
        read_table(path)
    found = [read_table(path, ReadOptions(encoding="utf-16"))]
    table.to_excel(tmp_path / "book.xlsx", index=False)
    for name, content in (
        ("parts.xlsx", text.encode()),
        ("parts.csv", gzip.compress(text.encode())),
        ("book.csv", (tmp_path / "book.xlsx").read_bytes()),
    ):
        (tmp_path / name).write_bytes(content)
        found.append(read_table(tmp_path / name))
    assert [each.to_numpy().tolist() for each in found] == [table.to_numpy().tolist()] * 4
    path.write_text(table.to_html())
    with pytest.raises(InvalidInput, match=r"HTML.*save it as plain CSV"):
        read_table(path)
