"""What `demur fit` prints of the model that it wrote."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from demur.model.model import Model
from demur.rules.certify.tightest_limits import tightest_limits
from demur.tables.cells import quote_all

CONFIDENCE = 0.95


def print_summary(model: Model, out: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    _print_data(console, model)
    _print_quality(console, model)
    console.print(f"Wrote model {model.id} to {out}\n", soft_wrap=True)
    _print_limits(console, model)


def _print_data(console: Console, model: Model) -> None:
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


def _print_quality(console: Console, model: Model) -> None:
    table = _table("posterior", "accuracy", "log loss", "risk-coverage area")
    for posterior, quality in model.card["quality"].items():
        figures = (quality[name] for name in ("accuracy", "log_loss", "risk_coverage_area"))
        table.add_row(posterior, *(f"{figure:.4f}" for figure in figures))
    console.print("\nQuality on the certify rows:", table, "", sep="\n")


def _print_limits(console: Console, model: Model) -> None:
    unit = "rows" if model.evidence.certify.lots is None else "lots"
    table = _table("class", unit, "tightest limit")
    for tightest in tightest_limits(model.evidence, CONFIDENCE):
        name = tightest.name or "(all classes)"
        limit = "none" if tightest.limit is None else f"{tightest.limit:.2%}"
        table.add_row(
            Text(name if name.isprintable() else repr(name)), f"{tightest.units:,}", limit
        )
    console.print(f"The tightest error limit that can be certified at {CONFIDENCE:.0%}:")
    console.print(table)


def _table(first: str, *figures: str) -> Table:
    table = Table(box=None, padding=(0, 0, 0, 2))
    table.add_column(first, overflow="fold")
    for figure in figures:
        table.add_column(figure, justify="right")
    return table
