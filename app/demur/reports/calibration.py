"""Whether the model is right as often as it says."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from demur.arrays import Floats, Ints
from demur.evaluation.estimates import Estimate, estimate_share
from demur.reports import charts

_BANDS = 10


@dataclass(frozen=True)
class Band:
    """The rows whose top probability lies in the tenth from `start`. `claimed` is its mean."""

    start: float
    claimed: float
    right: Estimate


@dataclass(frozen=True)
class Reliability:
    """Means over all rows. `gap` is the expected calibration error."""

    bands: list[Band]
    claimed: float
    observed: float
    gap: float


def measure(posterior: Floats, labels: Ints) -> Reliability:
    top, right = posterior.max(axis=1), posterior.argmax(axis=1) == labels
    place = np.minimum((top * _BANDS).astype(int), _BANDS - 1)
    bands = [
        Band(k / _BANDS, float(top[rows].mean()), estimate_share(int(right[rows].sum()), len(rows)))
        for k in range(_BANDS)
        if len(rows := np.flatnonzero(place == k))
    ]
    gap = sum(band.right.rows * abs(band.claimed - band.right.value) for band in bands) / len(
        labels
    )
    return Reliability(bands, float(top.mean()), float(right.mean()), gap)


def draw(calibration: Reliability) -> Markup:
    bands = calibration.bands
    figure = charts.new_figure(3.5)
    left, right = figure.subplots(1, 2, sharex=True, width_ratios=(5, 4))
    claimed, observed = [band.claimed for band in bands], [band.right.value for band in bands]
    left.plot([0, 1], [0, 1], "--", color=charts.GREY, linewidth=1.1, label="as claimed")
    low, high = np.array([band.right.interval for band in bands]).T
    left.vlines(claimed, low, high, color=charts.BLUE, linewidth=1.2)
    left.plot(claimed, observed, "o", color=charts.BLUE, label="observed", clip_on=False)
    left.set(xlim=(bands[0].start, 1), ylim=(0, 1), ylabel="Likeliest class is right")
    left.legend(loc="lower right")
    rows = [band.right.rows for band in bands]
    middles = [band.start + 0.5 / _BANDS for band in bands]
    bars = right.bar(middles, rows, 0.85 / _BANDS, color="#a9b4bf")
    right.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize="small")
    right.set(ylabel="Rows", yticks=[])
    right.spines["left"].set_visible(False)
    right.grid(visible=False)
    for axes in (left, right):
        axes.set_xlabel("Probability claimed for the likeliest class")
    charts.in_percent(left.xaxis, left.yaxis)
    return charts.inline(figure, "The share of right answers against the probability claimed")
