"""`demur fit`: train a model on a table, and write its bundle."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.fit_options import with_fit_options
from demur.cli.progress import stage_bars
from demur.cli.table_options import TABLE_HELP, Decimal, Encoding, Separator, Sheet

if TYPE_CHECKING:
    from demur.training.options import FitOptions


@with_fit_options
def fit(
    data: Annotated[Path, typer.Argument(help=TABLE_HELP)],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of classes.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the bundle to.")],
    options: "FitOptions",
    certify: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of certify rows, such as the latest month."),
    ] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Train a model on a table, and write its bundle."""
    # Imported here, so that other commands and --help do not wait for them.
    from demur.cli.fit_summary import print_summary
    from demur.model.bundle import check_destination, save_bundle
    from demur.tables.missing import MissingValues
    from demur.tables.options import ReadOptions
    from demur.tables.reader import read_table

    check_destination(out)
    read_options = ReadOptions(separator=separator, decimal=decimal, encoding=encoding, sheet=sheet)
    read = partial(
        read_table,
        options=read_options,
        target=target,
        text=options.text_columns,
        missing=MissingValues(options.missing),
    )
    table, certify_table = read(data), None if certify is None else read(certify)

    from demur.training.fitting import fit_model

    with stage_bars() as progress:
        model = fit_model(table, target, options, certify=certify_table, progress=progress)
    save_bundle(model, out)

    print_summary(model, out)
