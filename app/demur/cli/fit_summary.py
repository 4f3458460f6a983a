"""What `demur fit` prints of the model that it wrote."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from demur.model.evidence import Evidence
from demur.model.model import Model
from demur.rules.certify.tightest_limits import TightestLimit, tightest_limits
from demur.tables.cells import quote, quote_all

CONFIDENCE = 0.95
TIGHT_ENOUGH = 0.01  # Where every class can show this limit, folds are not suggested.
_ROUGH = "That promise is approximate."


def print_summary(model: Model, out: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    _print_data(console, model)
    _print_quality(console, model)
    console.print(f"Wrote model {model.id} to {out}\n", soft_wrap=True)
    _print_limits(console, model)


def _print_data(console: Console, model: Model) -> None:
    sizes = ", ".join(f"{rows:,} {part}" for part, rows in model.card["split"].items() if rows)
    if folds := model.evidence.folds:
        held_back = model.card["split"]["certify"]
        sizes = f"{len(model.evidence.tune.labels):,} in {folds} folds"
        sizes += f", {held_back:,} certify" if held_back else ""
    console.print(f"Rows: {sizes}. Classes: {len(model.classes)}.")
    if time := model.card["certified_on_latest"]:
        console.print(f"The certify rows are the latest by {quote(time)}.", soft_wrap=True)
    numbers = "Probabilities" if model.schema.members else "Numbers"
    for kind, title in (("number", numbers), ("category", "Categories")):
        own = model.describe()["features"]
        if names := [feature["name"] for feature in own if feature["kind"] == kind]:
            console.print(f"{title} ({len(names)}): {quote_all(names, most=12)}", soft_wrap=True)
    if pictures := model.card.get("pictures"):
        seen = f"{pictures['encoder']} at {pictures['size']} pixels"
        console.print(f"Pictures: by {seen}, with {quote(pictures['good'])} as the good class.")
    if others := [name for name in model.schema.ignored if name != model.card["target"]]:
        console.print(f"Left out ({len(others)}): {quote_all(others, most=12)}", soft_wrap=True)
    for warning in model.card["warnings"]:
        console.print(Text.assemble(("Warning: ", "yellow"), warning), soft_wrap=True)


def _print_quality(console: Console, model: Model) -> None:
    table = _table("posterior", "accuracy", "log loss", "risk-coverage area")
    for posterior, quality in model.card["quality"].items():
        figures = (quality[name] for name in ("accuracy", "log_loss", "risk_coverage_area"))
        table.add_row(posterior, *(f"{figure:.4f}" for figure in figures))
    rows = "on the certify rows" if model.evidence.can_certify else "out of fold"
    console.print(f"\nQuality {rows}:", table, "", sep="\n")


def _print_limits(console: Console, model: Model) -> None:
    evidence = model.evidence
    unit = "rows" if evidence.certify.lots is None else "lots"
    if advice := _advise_on_folds(evidence, unit):
        console.print(f"{advice}\n", soft_wrap=True)
    for guarantee in evidence.guarantees:
        rows = evidence if guarantee == "certified" else evidence.cross_validated
        table = _table("class", unit, "tightest limit")
        for tightest in tightest_limits(rows, CONFIDENCE):
            table.add_row(Text(_name(tightest)), f"{tightest.units:,}", _limit(tightest))
        console.print(f"The tightest error limit that can be {guarantee} at {CONFIDENCE:.0%}:")
        console.print(table)
    if evidence.caveats:
        console.print("\nThese warnings stand beside every limit that the model tests:")
        for caveat in evidence.caveats:
            console.print(f"  {caveat}", soft_wrap=True)


def _advise_on_folds(evidence: Evidence, unit: str) -> str | None:
    """How to use the folds that a model has, or what they would allow its rarest class."""
    if evidence.folds:
        return (
            f'To test limits on all {unit}, give a policy "guarantee": "cross-validated". {_ROUGH}'
        )
    if evidence.fold_units is None:
        return None
    counts = zip(tightest_limits(evidence, CONFIDENCE)[:-1], evidence.fold_units, strict=False)
    gains = [(units, now) for now, units in counts if units > now.units]
    if not gains:
        return None
    units, now = min(gains, key=lambda gain: gain[0])
    if now.limit is not None and now.limit <= TIGHT_ENOUGH:
        return None
    folded = TightestLimit.shown_by(now.name, units, CONFIDENCE)
    return (
        f"With --folds 5, a cross-validated limit on {quote(now.name)} is tested on all "
        f"{units:,} of its {unit}, and can be as tight as {_limit(folded)}. {_ROUGH}"
    )


def _name(tightest: TightestLimit) -> str:
    name = tightest.name or "(all classes)"
    return name if name.isprintable() else repr(name)


def _limit(tightest: TightestLimit) -> str:
    return "none" if tightest.limit is None else f"{tightest.limit:.2%}"


def _table(first: str, *figures: str) -> Table:
    table = Table(box=None, padding=(0, 0, 0, 2))
    table.add_column(first, overflow="fold")
    for figure in figures:
        table.add_column(figure, justify="right")
    return table
