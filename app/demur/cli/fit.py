"""`demur fit`: train a model on a table, and write its bundle."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from demur.cli.progress import stage_bars
from demur.cli.table_options import TABLE_HELP, Decimal, Encoding, Separator, Sheet
from demur.errors import InvalidInput


def fit(
    data: Annotated[Path, typer.Argument(help=TABLE_HELP)],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of classes.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the bundle to.")],
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column that is no feature. May be repeated."),
    ] = None,
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column of categories, even if they are numbers."),
    ] = None,
    number: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column of numbers, even if they look like ids."),
    ] = None,
    missing: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="A value that means missing, such as -9999 or ND."),
    ] = None,
    keep_case: Annotated[
        bool, typer.Option("--keep-case", help="Take ok and OK for two classes or categories.")
    ] = False,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C",
            help="Percentages for train, tune and certify.",
            show_default="60,15,25; 80,20 with --certify; 35,65 with --scores",
        ),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(
            metavar="K",
            help="Score every row out of fold, for cross-validated limits on a small table.",
        ),
    ] = None,
    certify: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of certify rows, such as the latest month."),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of lots. A lot stays in one split."),
    ] = None,
    deduplicate: Annotated[
        bool, typer.Option("--deduplicate", help="Keep one copy of each repeated row.")
    ] = False,
    scores: Annotated[
        bool,
        typer.Option(
            "--scores", help="The columns are another model's probabilities: CLASS or CLASS@MEMBER."
        ),
    ] = False,
    keep_rows: Annotated[
        bool,
        typer.Option("--keep-rows", help="Store the rows in the bundle, so that a line can learn."),
    ] = False,
    members: Annotated[int, typer.Option(help="How many networks the ensemble has.")] = 16,
    resample: Annotated[
        Literal["none", "bootstrap", "subsample"],
        typer.Option(help="How each network's rows are drawn from the train rows."),
    ] = "none",
    reject_cost: Annotated[
        float | None,
        typer.Option(help="Fit the learned rejector for this cost of a reject; an error costs 1."),
    ] = None,
    seed: Annotated[int, typer.Option(help="On one machine, one seed gives one bundle.")] = 0,
    device: Annotated[
        str, typer.Option(help="Where the networks train: auto, cpu, cuda.")
    ] = "auto",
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
    from demur.training.options import FitOptions

    options = FitOptions(
        members=members,
        resample=resample,
        seed=seed,
        device=device,
        ignore=tuple(ignore or ()),
        categories=tuple(category or ()),
        numbers=tuple(number or ()),
        missing=tuple(missing or ()),
        keep_case=keep_case,
        split=_parse_split(split),
        folds=folds,
        group=group,
        deduplicate=deduplicate,
        scores=scores,
        keep_rows=keep_rows,
        reject_cost=reject_cost,
    )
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


def _parse_split(text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise InvalidInput(f"--split takes percentages such as 60,15,25, not {text!r}.") from None
