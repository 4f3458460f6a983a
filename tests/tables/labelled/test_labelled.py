import numpy as np
import pandas as pd
import pytest

from demur.errors import InvalidInput, TooLarge
from demur.reports.sample import score_table
from demur.tables.labelled.labelling import label_rows
from demur.tables.options import ColumnOptions
from demur.tables.reading.reader import read_table
from demur.tables.schema.classes import rows_with_class
from tests.tables.generated import inspected_parts


def kinds(rows):
    return {feature.name: feature.kind for feature in rows.schema.features}


def test_columns_are_typed_and_identifiers_left_out():
    rows = label_rows(inspected_parts(200), "label")
    assert kinds(rows) == {
        "width": "number",
        "depth": "number",
        "shift": "category",
        "supplier": "category",
    }
    assert rows.schema.ignored == ("serial", "label")
    assert "'serial' was left out" in rows.warnings[0]


def test_a_typed_table_its_text_and_its_export_with_an_index_are_one_table():
    typed = pd.DataFrame({"a": [0.1, np.nan, 1 / 3], "b": [True, False, True], "label": [1, 2, 7]})
    forms = [typed, *(read_table(typed.to_csv(index=index).encode()) for index in (False, True))]
    assert len({label_rows(form, "label").digest() for form in forms}) == 1


@pytest.mark.parametrize("cell", ["3,1", "oops", "inf", "1e200"])
def test_a_stray_cell_among_numbers_is_named(cell):
    table = inspected_parts(200)
    table.loc[15, "width"] = cell
    with pytest.raises(InvalidInput, match=f"'width'.*row 17.*'{cell}'"):
        label_rows(table, "label")


def test_a_short_list_of_values_with_text_among_them_is_categories():
    table = pd.DataFrame({"doors": ["2", "3", "4", "5+"] * 10, "label": ["a", "b"] * 20})
    assert kinds(label_rows(table, "label")) == {"doors": "category"}


def test_numbers_can_be_declared_categories():
    table = pd.DataFrame({"machine": ["1", "2"] * 5, "label": ["a", "b"] * 5})
    assert kinds(label_rows(table, "label", ColumnOptions(categories=["machine"]))) == {
        "machine": "category"
    }


def test_rows_with_no_class_are_left_out_with_a_warning():
    rows = label_rows(read_table(b"a,label\n1,x\ntotal,\n2,y\n"), "label")
    assert rows.positions.tolist() == [0, 2]
    assert "row 3" in rows.warnings[0]


def test_a_category_that_the_train_rows_lack_becomes_missing():
    table = pd.DataFrame({"line": list("abbc"), "label": list("xyxy")})
    rows = label_rows(table, "label").with_categories_of(np.arange(3))
    assert rows.schema.features[0].categories == ("b", "a")
    np.testing.assert_array_equal(rows.x[:, 0], [1, 0, 0, np.nan])


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"a,class\n1,x\n", {}, "no column 'label'.*'class'"),
        (b"a:label\n1:x\n", {}, "--separator"),
        (b"a,label\n", {}, "No row"),
        (b"a,label\n1,x\n2,x\n", {}, "one class 'x'"),
        (b"label\nx\ny\n", {}, "no column to learn from"),
        (b"a,label\n1,x\n2,y\n", {"options": ColumnOptions(ignore=["b"])}, "no column 'b'"),
        (b"a,lot,label\n1,p,x\n2,,y\n", {"options": ColumnOptions(group="lot")}, "no lot in row 3"),
        (b"a,label\n1,x\n2,y\n", {"certify": read_table(b"a,label\n1,z\n")}, "lacks: 'z'"),
        (b"a,label\n1,x\n2,y\n", {"certify": read_table(b"b,label\n1,x\n")}, "'a' in the certify"),
    ],
)
def test_an_unusable_table_names_its_fault(content, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        label_rows(read_table(content), "label", **options)


def test_too_many_classes_are_refused():
    with pytest.raises(TooLarge, match="1,001"):
        label_rows(pd.DataFrame({"a": 0.0, "label": range(1001)}), "label")


def test_spellings_of_a_class_are_merged_with_a_warning_unless_case_is_kept():
    table = pd.DataFrame({"a": 0.5, "label": ["no  go", "No go", "no  go", "ok", "#N/A", "Total"]})
    rows = label_rows(table, "LABEL")
    assert (rows.target, rows.classes) == ("label", ("no  go", "ok"))
    assert rows.labels.tolist() == [0, 0, 0, 1]
    assert "no class were left out: 2" in rows.warnings[0]
    assert "'No go' as 'no  go'" in rows.warnings[1]
    assert label_rows(table, "label", ColumnOptions(keep_case=True)).labels.tolist() == [1, 0, 1, 2]


def test_a_counter_can_be_declared_a_number():
    table = inspected_parts(50).assign(cycle=range(50))
    assert "cycle" not in kinds(label_rows(table, "label"))
    assert kinds(label_rows(table, "label", ColumnOptions(numbers=["cycle"])))["cycle"] == "number"


@pytest.mark.parametrize("foot", [b"3,Total\n3,Grand total\n", b"Total,3\nsigned,\n"])
def test_totals_are_left_out_whatever_else_is_at_the_foot(foot):
    rows = label_rows(read_table(b"a,label\n1,x\n2,y\n" + foot), "label")
    assert (rows.classes, rows.labels.tolist()) == (("x", "y"), [0, 1])


def test_a_report_leaves_out_the_row_of_totals_that_a_fit_does(mixed_model):
    content = inspected_parts(20).to_csv(index=False) + "Total,70.1,12.5,,,20\n"
    sample = score_table(mixed_model, content.encode(), "new.csv")
    assert sample.size == len(label_rows(read_table(content.encode()), "label").labels) == 20


def test_a_last_part_whose_id_reads_as_a_total_keeps_its_class():
    table = pd.DataFrame({"id": ["a", "b", "Sum"], "size": [1, 2, 7], "label": ["x", "y", "x"]})
    assert rows_with_class(table, "label", "the table").all()
