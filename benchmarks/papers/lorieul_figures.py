"""Lorieul's Figures 1 to 7."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from scipy.special import ndtri

from benchmarks.papers.lorieul_problem import (
    BAYES,
    BAYES_OF_ENSEMBLE,
    GRID,
    LINES,
    WEIGHTED,
    Results,
)
from benchmarks.papers.output import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, new_figure, save
from demur.arrays import Floats
from demur.model.scoring.criteria import Opinions

STYLES = {
    "disagree_freq": (RED, "-"),
    "disagree_normal": (RED, ":"),
    "disagree_beta": (RED, "--"),
    "fusion_freq": (BLUE, "-"),
    "fusion_normal": (BLUE, ":"),
    "fusion_beta": (BLUE, "--"),
    "prob_mean": (ORANGE, "-"),
    "logit_mean": (ORANGE, ":"),
    "prob_variance": (GREEN, "-"),
    "logit_variance": (GREEN, ":"),
    "mean_kl": (SKY, "-"),
    "learned": (PURPLE, "-"),
    WEIGHTED: (PURPLE, "--"),
    BAYES_OF_ENSEMBLE: (GREY, "-"),
    BAYES: ("black", "-."),
}
NEW = (*list(STYLES)[:6], BAYES)
BASELINES = (*list(STYLES)[6:11], "fusion_beta", BAYES)
LEARNED = ("prob_mean", "fusion_beta", "learned", WEIGHTED, BAYES_OF_ENSEMBLE, BAYES)


def draw_sets(path: Path) -> None:
    figure = new_figure(10, 2.3)
    for ax, line in zip(figure.subplots(1, 3, sharey=True), LINES, strict=True):
        density = np.where(GRID < 0, line.left, 1) / (4 * (line.left + 1))
        ax.plot(GRID, line.eta(GRID), color=GREEN, label="P(Y = 1 | x)")
        ax.plot(GRID, density, "--", color=BLUE, label="density of x")
        ax.set(title=line.name, xlabel="x")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    save(figure, path)


def draw_areas(results: Results, path: Path) -> None:
    figure = new_figure(11, 6.2)
    for axes, methods in zip(figure.subplots(2, 3), (NEW, BASELINES), strict=True):
        _plot_areas(axes, results, methods)
    save(figure, path)


def draw_learned(results: Results, path: Path) -> None:
    figure = new_figure(11, 3.3)
    _plot_areas(figure.subplots(1, 3), results, LEARNED)
    save(figure, path)


def _plot_areas(axes: list[Axes], results: Results, methods: tuple[str, ...]) -> None:
    """A panel for each set. The scale is logarithmic, but linear below 1 so that it can show 0."""
    for at, (ax, line) in enumerate(zip(axes, LINES, strict=True)):
        for name in methods:
            colour, dashes = STYLES[name]
            areas = 1000 * results.areas(name)[at].mean(axis=1)
            width = 3 if name == "prob_mean" else 1.5  # Fusion lies on top of it.
            ax.plot(results.sizes, areas, dashes, color=colour, linewidth=width, label=name)
        ax.set(title=line.name, xlabel="train rows", xscale="log")
        ax.set_yscale("symlog", linthresh=1)
        lowest, highest = ax.dataLim.intervaly
        ax.set_ylim(0.9 * lowest if lowest > 1 else -0.1, 1.15 * highest)
        ticks: list[float] = [0, 1, 2, 3, 5, 10, 15, 20, 30, 50, 100, 200]
        if highest > 20 * lowest:
            ticks = [0, 0.5, 1, 3, 10, 30, 100]
        ticks = [tick for tick in ticks if 0.9 * lowest - 0.1 <= tick <= 1.15 * highest]
        for axis, marks in ((ax.xaxis, results.sizes), (ax.yaxis, ticks)):
            axis.set_ticks(marks, [f"{mark:,g}" for mark in marks])
            axis.set_minor_locator(NullLocator())
        ax.grid(alpha=0.25)
    axes[0].set_ylabel("risk-coverage area × 1,000")  # noqa: RUF001
    axes[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)


def draw_plane(results: Results, path: Path) -> None:
    figure = new_figure(11, 4.8)
    panels = figure.subplots(2, len(results.sizes), sharex=True, squeeze=False)
    for axes, line, by_size in zip(panels, LINES[:2], results.runs[:2], strict=True):
        for ax, rows, (first, *_) in zip(axes, results.sizes, by_size, strict=True):
            ax.plot(*first.plane.T, color="#cccccc", linewidth=0.8, zorder=0)
            dots = ax.scatter(*first.plane.T, c=first.risk, s=7, vmin=0, vmax=1, linewidths=0)
            for name, half in (("x < 0", GRID < 0), ("x > 0", GRID > 0)):
                peak = first.plane[half][first.plane[half, 1].argmax()]
                ax.annotate(name, peak, (0, 4), textcoords="offset points", ha="center", size=8)
            ax.set_title(f"set {line.name[0]}, {rows:,} rows")
            ax.margins(y=0.15)
        axes[0].set_ylabel("v_p")
    for ax in panels[-1]:
        ax.set_xlabel("μ_p")
    figure.colorbar(dots, ax=panels, label="probability of an error", aspect=35)
    save(figure, path)


def draw_percentiles(results: Results, path: Path) -> None:
    figure = new_figure(11, 4.6)
    panels = figure.subplots(2, len(results.sizes), sharex=True, sharey=True, squeeze=False)
    for axes, line, by_size in zip(panels, LINES[:2], results.runs[:2], strict=True):
        for ax, rows, (first, *_) in zip(axes, results.sizes, by_size, strict=True):
            bands = first.percentiles
            for k, name in enumerate(("5th to 95th", "10th to 90th", "25th to 75th")):
                shade = {"color": ("#d3e6f2", "#a3cbe3", "#66aad1")[k], "linewidth": 0}
                ax.fill_between(GRID, bands[k], bands[-1 - k], label=name, **shade)
            ax.plot(GRID, bands[3], color=BLUE, linewidth=1, label="median")
            ax.plot(GRID, first.plane[:, 0], color=RED, linewidth=1.2, label="mean")
            ax.plot(GRID, line.eta(GRID), "k--", linewidth=0.8, label="P(Y = 1 | x)")
            ax.set_title(f"set {line.name[0]}, {rows:,} rows")
        axes[0].set_ylabel("the members' p")
    for ax in panels[-1]:
        ax.set_xlabel("x")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    save(figure, path)


def draw_boundaries(path: Path) -> None:
    """Levels of the criteria themselves, for ensembles whose logits are normal."""
    figure = new_figure(11, 4.6)
    upper, lower = figure.subplots(2, 4, sharex="row", sharey="row")

    # Spreads from almost none to huge reach all of the dome v ≤ μ(1 − μ).
    ratio, spread = np.meshgrid(np.linspace(-3, 3, 121), np.geomspace(0.02, 300, 90))
    opinions = _normal_members(ratio * np.hypot(1.7, spread), spread)
    plane = opinions.plane().T.reshape(2, *ratio.shape)
    levels = {
        "prob_mean": [0.1, 0.2, 0.3, 0.4],
        "prob_variance": [-0.2, -0.15, -0.1, -0.05],
        "disagree_beta": [0.6, 0.7, 0.8, 0.9],
        "fusion_beta": [0.55, 0.6, 0.7, 0.8],
    }
    _plot_levels(upper, plane, opinions, levels, ("μ_p", "v_p"))
    for ax in upper:
        means = np.linspace(0, 1, 101)
        ax.plot(means, means * (1 - means), color=GREY, linewidth=0.8)

    logits = np.array(np.meshgrid(np.linspace(-6, 6, 121), np.linspace(0.02, 5, 80)))
    levels = {
        "logit_mean": [1, 2, 3, 4],
        "logit_variance": [-16, -9, -4, -1],
        "disagree_normal": [0.6, 0.7, 0.8, 0.9],
        "fusion_normal": [0.55, 0.7, 0.8, 0.9],
    }
    _plot_levels(lower, logits, _normal_members(*logits), levels, ("μ_z", "σ_z"))  # noqa: RUF001
    save(figure, path)


def _normal_members(mean: Floats, spread: Floats, members: int = 400) -> Opinions:
    quantiles = ndtri((np.arange(members) + 0.5) / members)
    z = mean.ravel() + np.outer(quantiles / quantiles.std(), spread.ravel())
    return Opinions(np.stack([np.zeros_like(z), z], axis=2))


def _plot_levels(
    axes: list[Axes],
    coordinates: Floats,
    opinions: Opinions,
    levels: Mapping[Any, list[float]],
    labels: tuple[str, str],
) -> None:
    """The darker a zone, the sooner it is rejected."""
    shades = ["#08457e", "#3b86bd", "#7fb5da", "#b9d6ea", "#e8f1f8"]
    for ax, (name, values) in zip(axes, levels.items(), strict=True):
        safety = opinions.criterion(name).reshape(coordinates.shape[1:])
        zones = ax.contourf(*coordinates, safety, values, colors=shades, extend="both")
        ax.figure.colorbar(zones, ax=ax, format="%g", pad=0.02).ax.tick_params(labelsize=8)
        ax.set(title=name, xlabel=labels[0])
    axes[0].set_ylabel(labels[1])
