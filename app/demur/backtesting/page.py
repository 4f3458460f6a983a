"""A backtest in words, and as one HTML page that needs nothing else."""

from typing import TYPE_CHECKING

from demur.backtesting.charts import draw_held, draw_limit, window_of
from demur.reports.charts import house_style
from demur.reports.templating import render

if TYPE_CHECKING:
    from demur.backtesting.backtest import Backtest

_MOST_CHARTS = 12


def summarise(found: "Backtest") -> str:
    """A few lines for a terminal."""
    lines = [f"Fitted {found.pace.start:,} rows, and played {len(found.line.parts):,} parts."]
    for run in found.runs:
        lines += ["", f"{run.title}: {run.held:.1%} held, {run.review:.1%} without the audits"]
        lines += [
            f"  {each.name}: {each.show(each.rate)} against a limit of {each.show(each.max)}, "
            f"{each.verdict}"
            for each in run.limits
        ]
        lines.append(f"  wrong labels that nobody saw: {run.escapes:,}")
        if run.policy.learn:
            lines.append(f"  refits: {len(run.refits):,}, and new models: {run.new_models:,}")
    return "\n".join(lines if found.no_fixed is None else [*lines, "", found.no_fixed])


@house_style()
def render_page(found: "Backtest") -> str:
    """The same backtest gives the same page."""
    line = found.line
    troubled_first = sorted(range(len(line.limits)), key=lambda k: line.limits[k].verdict == "kept")
    charts = {k: draw_limit(found.runs, k) for k in sorted(troubled_first[:_MOST_CHARTS])}
    held, window = draw_held(found.runs), window_of(len(line.parts))
    return render("backtest.html", found=found, line=line, charts=charts, held=held, window=window)
