"""`demur fit`: train a model on a table, and write its bundle."""

from pathlib import Path
from typing import Annotated

import typer

from demur.cli.options import TABLE_HELP, with_options
from demur.cli.progress import stage_bars
from demur.tables.reading.options import ReadOptions
from demur.training.options import FitOptions, PictureOptions


@with_options
def fit(
    data: Annotated[
        Path, typer.Argument(help=f"{TABLE_HELP} Or pictures, in a folder for each class.")
    ],
    *,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's column of classes.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the bundle to.")],
    options: FitOptions,
    certify: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of certify rows, such as the latest month."),
    ] = None,
    pictures: PictureOptions,
    reading: ReadOptions,
) -> None:
    """Train a model on a table or on pictures, and write its bundle."""
    # Imported here, so that other commands and --help do not wait for them.
    from demur.cli.fit_summary import print_summary
    from demur.model.bundle.storage import check_destination, save_bundle
    from demur.training.dispatch import fit_data

    check_destination(out)
    with stage_bars("pictures", "Encoded") as progress:
        model = fit_data(
            data, target, options, pictures, certify=certify, reading=reading, progress=progress
        )
    save_bundle(model, out)

    print_summary(model, out)
