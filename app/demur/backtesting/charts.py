"""A backtest's charts. All have the table's rows along the bottom, so that they line up.

The first of the `runs` is the user's own line.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from demur.arrays import Floats, Ints
from demur.backtesting.run import Run
from demur.reports.charts import BLUE, GREEN, GREY, INK, ORANGE, RED, WIDTH, in_percent, inline

_POINTS = 500
_LOOKS: list[dict[str, Any]] = [
    {"color": BLUE},
    {"color": ORANGE, "linestyle": (0, (4, 1.5)), "zorder": 1.9},
]
_MARKS = {
    "applied": ("New model", GREEN, "^"),
    "refused": ("Refit kept off the line", GREY, "x"),
    "failed": ("Refit failed", RED, "s"),
}
_STATES = {"tightened": ("Tightened", 0.12), "screening": ("Screening", 0.35)}


def window_of(parts: int) -> int:
    """How many parts each point of a curve stands for: a round number near a twentieth."""
    sizes = (50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000)
    return min(parts, max((each for each in sizes if each <= parts / 15), default=sizes[0]))


def draw_limit(runs: Sequence[Run], index: int) -> Markup:
    limit = runs[0].limits[index]
    figure, axes = _new_chart(runs[0], 2.7)
    starts, stops, rows = _spans(runs[0])
    for run, look in zip(runs, _LOOKS, strict=False):
        rates = run.limits[index].over_time.between(starts, stops)
        axes.plot(rows, rates, label=run.title, **look)
    so_far = limit.over_time.between(0 * stops, stops)
    axes.plot(rows, so_far, color=BLUE, linewidth=1, linestyle=":", label="Your policy, so far")
    axes.axhline(limit.max, color=INK, linewidth=1.2, label=f"Limit, {limit.show(limit.max)}")
    if limit.is_share:
        axes.set_ylim(0, max(axes.get_ylim()[1], 1.3 * limit.max))
        in_percent(axes.yaxis)
    _add_legend(axes)
    return inline(figure, f"The true rate of limit {index + 1} over time, against its limit.")


def draw_held(runs: Sequence[Run]) -> Markup:
    line, along = runs[0], _along(runs[0])
    figure, axes = _new_chart(runs[0], 3.3)
    starts, stops, rows = _spans(line)
    for run, look in zip(runs, _LOOKS, strict=False):
        held = np.append(0, run.parts["hold"].cumsum())
        axes.plot(rows, (held[stops] - held[starts]) / (stops - starts), label=run.title, **look)
    axes.axhline(line.policy.audit, color=INK, linewidth=0.8, label="Audits")
    for state, (label, alpha) in _STATES.items():
        if spells := _spells(line, state):
            axes.broken_barh(spells, (0, 1), label=label, color=GREY, alpha=alpha, linewidth=0)
    for result, (label, colour, marker) in _MARKS.items():
        if at := [along[each.row] for each in line.refits if each.result == result]:
            height = np.full(len(at), 1.04 if result == "applied" else 1.1)
            axes.plot(at, height, marker, color=colour, markersize=4, label=label, clip_on=False)
    for place, alarm in enumerate(line.alarms):
        axes.axvline(along[alarm.row], color=RED, linewidth=1, label=None if place else "Alarm")
    axes.set_ylim(0, 1.13 if line.refits else 1.02)
    axes.set_yticks(np.linspace(0, 1, 5))
    in_percent(axes.yaxis)
    _add_legend(axes)
    return inline(figure, "The share of parts held over time, with each refit.")


def _new_chart(line: Run, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height))
    axes = figure.add_axes((0.06, 0.45 / height, 0.91, 1 - 1.0 / height))
    along = _along(line)
    axes.set_xlim(along.iloc[0] - 1, along.iloc[-1])
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set_xlabel("Row of the table" if along.index.is_monotonic_increasing else "Part played")
    return figure, axes


def _along(run: Run) -> "pd.Series[int]":
    """By row, its place along the bottom. That is the row itself, unless the table was sorted."""
    rows = run.parts.index
    return pd.Series(rows if rows.is_monotonic_increasing else np.arange(len(rows)) + 1, rows)


def _add_legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, borderaxespad=0.2, fontsize=9)


def _spans(run: Run) -> tuple[Ints, Ints, Ints]:
    """Where each window starts and stops among the parts, and the row in which it ends."""
    parts = len(run.parts)
    window = window_of(parts)
    stops = np.unique(np.linspace((window + 1) // 2, parts, _POINTS).astype(np.int64))
    return np.maximum(stops - window, 0), stops, np.asarray(_along(run), np.int64)[stops - 1]


def _spells(run: Run, state: str) -> list[tuple[float, float]]:
    """The first row and the length of each spell in this state."""
    edges = np.flatnonzero(np.diff((run.parts["state"] == state).to_numpy(np.int8), 1, 0, 0, 0))
    along = _along(run).to_numpy()
    rows: Floats = np.append(along, along[-1] + 1).astype(np.float64)
    return [(first, last - first) for first, last in rows[edges].reshape(-1, 2).tolist()]
