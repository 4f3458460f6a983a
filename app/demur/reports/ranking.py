"""Risk-coverage curves: how well each posterior and each criterion puts the errors last."""

import math
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from demur.arrays import Bools, Floats
from demur.model.evidence import HeldOut
from demur.model.scoring.quality import risk_coverage_area, risk_coverage_curve
from demur.model.scoring.scores import Posterior
from demur.reports import charts

_STYLES = {
    "blend": (charts.BLUE, "-"),
    "ensemble": (charts.ORANGE, "--"),
    "mixture": (charts.GREEN, ":"),
}
_MEANINGS = {
    "prob_mean": "mean probability",
    "logit_mean": "mean logit",
    "prob_variance": "probabilities' spread",
    "logit_variance": "logits' spread",
    "mean_kl": "mutual information",
    "disagree_freq": "votes, counted",
    "disagree_normal": "votes, normal fit",
    "disagree_beta": "votes, beta fit",
    "fusion_freq": "mean and votes",
    "fusion_normal": "mean and normal fit",
    "fusion_beta": "mean and beta fit",
    "learned": "fitted to past errors",
}
_POINTS = 250
_COLUMNS = 4
_SETTLED = 0.2  # Below this coverage one error is a spike, which must not set the scale.


@dataclass(frozen=True)
class Curve:
    """`area` is that of the whole curve. `coverage` and `risk` are thinned for drawing."""

    name: str
    area: float
    coverage: Floats
    risk: Floats


def curve(name: str, safety: Floats, wrong: Bools) -> Curve:
    coverage, risk = risk_coverage_curve(safety, wrong)
    kept = np.unique(np.searchsorted(coverage, np.linspace(0, 1, _POINTS)))
    # Rows that tie at the top share one risk, from no coverage on.
    return Curve(
        name,
        risk_coverage_area(safety, wrong),
        np.r_[0, coverage[kept]],
        np.r_[risk[0], risk[kept]],
    )


def posterior_curves(rows: HeldOut) -> dict[Posterior, Curve]:
    return {
        name: curve(name, posterior.max(axis=1), posterior.argmax(axis=1) != rows.labels)
        for name, posterior in rows.scores.posteriors.items()
    }


def criterion_curves(rows: HeldOut, posterior: Posterior) -> list[Curve]:
    """Best first, on the errors of `posterior`. One that is the same for all rows ranks nothing."""
    wrong = rows.scores.posteriors[posterior].argmax(axis=1) != rows.labels
    curves = [
        curve(name, safety, wrong)
        for name, safety in rows.scores.criteria.items()
        if np.ptp(safety) > 1e-9
    ]
    return sorted(curves, key=lambda each: each.area)


def draw_posteriors(curves: list[Curve]) -> Markup:
    figure = charts.new_figure(3.3)
    axes = figure.subplots()
    for each in curves:
        colour, dashes = _STYLES[each.name]
        axes.plot(each.coverage, each.risk, color=colour, linestyle=dashes, label=each.name)
    _frame(axes, curves)
    axes.set(xlabel="Rows answered, surest first (coverage)", ylabel="Wrong among them (risk)")
    axes.legend(loc="best", handlelength=3)
    return charts.inline(figure, "Risk against coverage, for each posterior")


def draw_criteria(curves: list[Curve], baseline: Curve) -> Markup:
    """A panel for each: twelve lines in one frame could not be told apart."""
    columns = min(_COLUMNS, len(curves))
    lines = math.ceil(len(curves) / columns)
    figure = charts.new_figure(0.5 + 1.8 * lines)
    panels = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, each in zip(panels, curves, strict=False):
        axes.plot(baseline.coverage, baseline.risk, "--", color=charts.GREY, linewidth=1.1)
        axes.plot(each.coverage, each.risk, color=charts.BLUE, linewidth=1.5)
        axes.set_title(each.name, fontweight="bold", fontsize=9, pad=16)
        words = f"{_MEANINGS[each.name]}: {each.area:.3g}"
        axes.text(0, 1.05, words, transform=axes.transAxes, fontsize=8, in_layout=False)
    for axes in panels[len(curves) :]:
        axes.remove()
    _frame(panels[0], [baseline])
    panels[0].set_xticks([0, 0.5, 1])
    panels[0].yaxis.set_major_locator(MaxNLocator(3))
    figure.supxlabel("Rows answered, surest first (coverage)", fontsize="medium")
    figure.supylabel("Wrong among them (risk)", fontsize="medium")
    return charts.inline(figure, "Risk against coverage, for each criterion")


def _frame(axes: Axes, curves: list[Curve]) -> None:
    top = max(0.01, *(each.risk[each.coverage >= _SETTLED].max() for each in curves))
    axes.set(xlim=(0, 1), ylim=(-0.02 * top, 1.15 * top))
    charts.in_percent(axes.xaxis, axes.yaxis)
