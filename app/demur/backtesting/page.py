"""A backtest in words, and as one HTML page that needs nothing else."""

from jinja2 import ChoiceLoader, PackageLoader

from demur.backtesting.charts import draw_held, draw_limit, window_of
from demur.backtesting.comparison import Comparison
from demur.backtesting.run import Run
from demur.reports.figures import house_style
from demur.reports.page import load_templates, policy_json
from demur.version import __version__

_MOST_CHARTS = 12


def summarise(found: Comparison) -> list[str]:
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
            lines.append(f"  refits: {len(run.refits):,}, and new models: {_applied(run):,}")
    return lines if found.no_fixed is None else [*lines, "", found.no_fixed]


def render_page(found: Comparison, name: str) -> str:
    """`name` is the table's. The same comparison gives the same page."""
    line, templates = found.line, load_templates()
    assert templates.loader is not None
    templates.loader = ChoiceLoader([PackageLoader("demur.backtesting"), templates.loader])
    troubled_first = sorted(range(len(line.limits)), key=lambda k: line.limits[k].verdict == "kept")
    with house_style():
        charts = {k: draw_limit(found, k) for k in sorted(troubled_first[:_MOST_CHARTS])}
        held = draw_held(found)
    return templates.get_template("backtest.html").render(
        found=found,
        name=name,
        line=line,
        applied=_applied(line),
        charts=charts,
        held=held,
        window=window_of(len(line.parts)),
        policy_json=policy_json(line.policy),
        version=__version__,
    )


def _applied(run: Run) -> int:
    return sum(each.result == "applied" for each in run.refits)
