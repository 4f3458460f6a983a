"""`demur fit`: train a model on a table, and write its bundle."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from demur.cli.table_options import TABLE_HELP, Decimal, Encoding, Separator, Sheet
from demur.errors import InvalidInput

if TYPE_CHECKING:
    from demur.model.model import Model

CONFIDENCE = 0.95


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
    from demur.model.bundle import check_destination, save_bundle
    from demur.tables.options import ReadOptions
    from demur.tables.reading import read_table
    from demur.training.options import FitOptions

    options = FitOptions(
        members=members,
        resample=resample,
        seed=seed,
        device=device,
        ignore=tuple(ignore or ()),
        categories=tuple(category or ()),
        numbers=tuple(number or ()),
        keep_case=keep_case,
        split=_parse_split(split),
        group=group,
        deduplicate=deduplicate,
        scores=scores,
        reject_cost=reject_cost,
    )
    check_destination(out)
    reading = ReadOptions(separator=separator, decimal=decimal, encoding=encoding, sheet=sheet)
    read = partial(read_table, options=reading, target=target, text=options.text_columns)
    table, certify_table = read(data), None if certify is None else read(certify)

    from demur.training.fitting import fit_model

    with StageBars() as bars:
        model = fit_model(table, target, options, certify=certify_table, progress=bars.report)
    save_bundle(model, out)

    console = Console(markup=False, highlight=False, emoji=False)
    _print_data(console, model)
    _print_quality(console, model)
    console.print(f"Wrote model {model.id} to {out}\n", soft_wrap=True)
    _print_limits(console, model)


class StageBars:
    """A bar for each stage of a fit, on standard error. A log gets a line as each one starts."""

    def __init__(self) -> None:
        console = Console(stderr=True, highlight=False)
        self._bars = Progress(
            TextColumn("{task.description:12}"),
            BarColumn(),
            TimeElapsedColumn(),
            console=console,
            disable=not console.is_terminal,
        )
        self._tasks: dict[str, TaskID] = {}

    def __enter__(self) -> "StageBars":
        self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def report(self, stage: str, done: float) -> None:
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(stage, total=1.0)
            if self._bars.disable:
                self._bars.console.print(f"Fitting the {stage}")
        self._bars.update(self._tasks[stage], completed=done)


def _parse_split(text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise InvalidInput(f"--split takes percentages such as 60,15,25, not {text!r}.") from None


def _print_data(console: Console, model: "Model") -> None:
    from demur.tables.cells import quote_all

    sizes = ", ".join(f"{rows:,} {part}" for part, rows in model.card["split"].items() if rows)
    console.print(f"Rows: {sizes}. Classes: {len(model.classes)}.")
    numbers = "Probabilities" if model.schema.members else "Numbers"
    for kind, title in (("number", numbers), ("category", "Categories")):
        if names := [feature.name for feature in model.schema.features if feature.kind == kind]:
            console.print(f"{title} ({len(names)}): {quote_all(names, most=12)}", soft_wrap=True)
    if others := [name for name in model.schema.ignored if name != model.card["target"]]:
        console.print(f"Left out ({len(others)}): {quote_all(others, most=12)}", soft_wrap=True)
    for warning in model.card["warnings"]:
        console.print(Text.assemble(("Warning: ", "yellow"), warning), soft_wrap=True)


def _print_quality(console: Console, model: "Model") -> None:
    table = _table("posterior", "accuracy", "log loss", "risk-coverage area")
    for posterior, quality in model.card["quality"].items():
        figures = (quality[name] for name in ("accuracy", "log_loss", "risk_coverage_area"))
        table.add_row(posterior, *(f"{figure:.4f}" for figure in figures))
    console.print("\nQuality on the certify rows:", table, "", sep="\n")


def _print_limits(console: Console, model: "Model") -> None:
    """The limit that could be certified if the rule made no error on any of the rows."""
    import numpy as np

    from demur.rules.bounds import tightest_limit

    certify = model.evidence.certify
    units = np.arange(len(certify.labels)) if certify.lots is None else certify.lots
    table = _table("class", "rows" if certify.lots is None else "lots", "tightest limit")
    groups = [(name, units[certify.labels == k]) for k, name in enumerate(model.classes)]
    for name, members in (*groups, ("(all classes)", units)):
        count = len(np.unique(members))
        # Rounded up, so that the figure shown is one that can be asked for.
        limit = np.ceil(tightest_limit(count, CONFIDENCE) * 1e4) / 1e4 if count else None
        label = Text(name if name.isprintable() else repr(name))
        table.add_row(label, f"{count:,}", "none" if limit is None else f"{limit:.2%}")
    console.print(f"The tightest error limit that can be certified at {CONFIDENCE:.0%}:")
    console.print(table)


def _table(first: str, *figures: str) -> Table:
    table = Table(box=None, padding=(0, 0, 0, 2))
    table.add_column(first, overflow="fold")
    for figure in figures:
        table.add_column(figure, justify="right")
    return table
