import gzip

import pytest

from demur.errors import InvalidInput
from demur.tables.reading.reader import read_table


def test_cells_stay_text_as_they_are_spelt():
    table = read_table('\ufeffa, b ,label\r\n01,"x, y",NA\r\n\r\n 1.50 ,,é\r\n,,\r\n'.encode())
    assert list(table.columns) == ["a", "b", "label"]
    assert table.to_numpy().tolist() == [["01", "x, y", "NA"], ["1.50", "", "é"]]
    assert table.index.tolist() == [2, 4]


def test_a_gzip_file_reads_as_its_content(tmp_path):
    path = tmp_path / "parts.csv.gz"
    path.write_bytes(gzip.compress(b"a,b\n1,2\n"))
    assert read_table(path).equals(read_table(b"a,b\n1,2\n"))


def test_a_header_alone_is_a_table_with_no_rows():
    assert read_table(b"a,b\n").shape == (0, 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,\xe9\n", "UTF-8"),
        (b"a,b\n1,2\n1,2,3\n", "3 cells in row 3"),
        (b"a,b\n1,2\n1\n", "row 3"),
        (b"a,a\n1,2\n", "named 'a'"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0), "UTF-8"),
    ],
)
def test_a_bad_table_names_its_fault(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_table(content)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(b"a,b\n1,2\n" * 50)[:-12])
    for name in ("absent.csv", "cut.csv.gz"):
        with pytest.raises(InvalidInput, match=f"{name} cannot be read"):
            read_table(tmp_path / name)


def test_a_comma_at_the_end_of_each_line_is_no_column():
    assert read_table(b"a,b,\n1,,\n").equals(read_table(b"a,b\n1,\n"))
