"""`demur fit`: train a model on a table, and write its bundle."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from demur.cli.fit_options import with_fit_options
from demur.cli.progress import stage_bars
from demur.cli.table_options import TABLE_HELP, Decimal, Encoding, Separator, Sheet
from demur.training.options import PictureOptions

if TYPE_CHECKING:
    from demur.training.options import FitOptions


@with_fit_options
def fit(
    data: Annotated[
        Path, typer.Argument(help=f"{TABLE_HELP} Or pictures, in a folder for each class.")
    ],
    *,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's column of classes.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the bundle to.")],
    options: "FitOptions",
    certify: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of certify rows, such as the latest month."),
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column that names pictures.")
    ] = None,
    encoder: Annotated[
        str, typer.Option(metavar="NAME", help="A model on the hub, its folder, or a FILE.onnx.")
    ] = PictureOptions.encoder,
    image_size: Annotated[
        int, typer.Option(metavar="N", help="The side, in pixels, at which the encoder looks.")
    ] = PictureOptions.image_size,
    good: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="That of good parts.", show_default="the largest"),
    ] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Train a model on a table or on pictures, and write its bundle."""
    # Imported here, so that other commands and --help do not wait for them.
    from demur.cli.fit_summary import print_summary
    from demur.model.bundle.storage import check_destination, save_bundle
    from demur.tables.reading.options import ReadOptions
    from demur.training.dispatch import fit_data

    check_destination(out)
    reading = ReadOptions(separator=separator, decimal=decimal, encoding=encoding, sheet=sheet)
    pictures = PictureOptions(image, encoder, image_size, good)
    with stage_bars("pictures", "Encoded") as progress:
        model = fit_data(
            data, target, options, pictures, certify=certify, reading=reading, progress=progress
        )
    save_bundle(model, out)

    print_summary(model, out)
