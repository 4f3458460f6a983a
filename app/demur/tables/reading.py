"""From a file to a table of text cells: the one reader, for every command and route."""

import csv
import io
import zlib
from collections import Counter
from pathlib import Path

import pandas as pd

from demur.errors import InvalidInput
from demur.tables.cells import quote_all

UNNAMED = "Unnamed: "


def read_table(source: Path | bytes) -> pd.DataFrame:
    """A UTF-8 CSV table with a header, each cell as text without its outer spaces.

    A path that ends in .gz is unpacked. Bytes never are, so a request's size bounds its table.
    """
    name = "The table" if isinstance(source, bytes) else str(source)
    cells = _read_cells(source, name)
    short = cells.isna().any(axis=1).to_numpy().nonzero()[0]
    if len(short):
        raise InvalidInput(
            f"{name} has {cells.iloc[short[0]].count()} cells in row {short[0] + 1}, but "
            f"{cells.shape[1]} in its header (row 1). Give every row a cell for each column."
        )
    cells = cells.apply(lambda column: column.str.strip())
    cells = cells.loc[:, (cells != "").any()]  # A comma at the end of each line is no column.
    header = [cell or f"{UNNAMED}{place}" for place, cell in enumerate(cells.iloc[0])]
    require_distinct(header)
    return pd.DataFrame(cells.iloc[1:].set_axis(header, axis="columns").reset_index(drop=True))


def require_distinct(header: list[str]) -> None:
    """Refuse a header that names a column twice."""
    repeated = [name for name, count in Counter(header).items() if count > 1]
    if repeated:
        raise InvalidInput(
            f"More than one column is named {quote_all(repeated)}. The first row must be a "
            "header that gives each column a name of its own."
        )


def _read_cells(source: Path | bytes, name: str) -> pd.DataFrame:
    try:
        return pd.read_csv(
            io.BytesIO(source) if isinstance(source, bytes) else source,
            header=None,
            dtype=str,
            keep_default_na=False,
            encoding="utf-8-sig",
            compression="gzip" if name.lower().endswith(".gz") else None,
            engine="python",  # The C engine pads a row that was cut short, and says nothing.
        )
    except pd.errors.EmptyDataError:
        raise InvalidInput(f"{name} is empty: it needs a header and rows.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{name} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except (ValueError, csv.Error) as error:
        raise InvalidInput(f"{name} is not a comma-separated table: {error}.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(f"{name} cannot be read: {cause}.") from None
