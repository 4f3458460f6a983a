"""Whatever the bytes, the reader gives a table or a message, and gives back what was written."""

import csv
import io
from contextlib import suppress

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from demur.errors import DemurError
from demur.tables.labelled.labelling import label_rows
from demur.tables.reading.reader import read_chunks, read_table
from demur.tables.schema.encoding import encode_table
from demur.tables.schema.features import Feature, Schema

QUICK = settings(max_examples=200, derandomize=True, deadline=None, database=None)
SCHEMA = Schema((Feature("a", "number"), Feature("b", "category", ("x",))), ("label",))
PIECES = [
    *",,;\t|\"'\n\n\r .0\0\\-",
    "a",
    "B",
    "label",
    "1,234",
    "1.234",
    "0,5",
    "x",
    "NA",
    "Total",
]


@QUICK
@given(
    st.sampled_from(["", "a,b,label\n", "a;b;label\n1;x;y\n"]), st.lists(st.sampled_from(PIECES))
)
def test_any_text_is_read_or_refused(start, pieces):
    content = (start + "".join(pieces)).encode()
    with suppress(DemurError):
        rows = label_rows(read_table(content, target="label"), "label")
        assert rows.x.shape == (len(rows.labels), len(rows.schema.features))
    with suppress(DemurError):
        for chunk in read_chunks(content, schema=SCHEMA, rows=1):
            assert encode_table(chunk, SCHEMA)[0].shape == (len(chunk), 2)


@QUICK
@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.text("x,;\t|\"'\n .1").map(str.strip)), max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(rows, separator, decimal, quoting):
    rows = [(0.5, "x"), *rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("a", "b"), *((str(a).replace(".", decimal), b) for a, b in rows)])
    table = pd.concat(read_chunks(text.getvalue().encode(), schema=SCHEMA, rows=2))
    assert list(zip(map(float, table.a), table.b, strict=True)) == rows
