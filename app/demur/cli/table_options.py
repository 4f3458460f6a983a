"""The options of every command that reads a table. They are the fields of `ReadOptions`."""

from typing import Annotated

import typer

TABLE_HELP = "A table with a header: CSV or TSV (plain or .gz), .parquet, .jsonl or a workbook."
_PANEL = "Reading the table"

Separator = Annotated[
    str | None,
    typer.Option(metavar="CHAR", help="What separates cells, or `tab`.", rich_help_panel=_PANEL),
]
Decimal = Annotated[
    str | None,
    typer.Option(metavar="MARK", help="`point` or `comma`.", rich_help_panel=_PANEL),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="If not UTF-8: cp1252, utf-16...", rich_help_panel=_PANEL),
]
Sheet = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A workbook's sheet, or its number.", rich_help_panel=_PANEL),
]
