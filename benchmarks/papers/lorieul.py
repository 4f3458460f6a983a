"""Lorieul's synthetic experiments: the areas of every criterion, and evidence on each claim."""

from pathlib import Path

import numpy as np

from benchmarks.papers import lorieul_figures as figures
from benchmarks.papers.lorieul_problem import (
    BAYES,
    GRID,
    LINES,
    METHODS,
    WEIGHTED,
    Results,
    run,
)
from benchmarks.papers.output import print_table
from demur.training.options import Resample

SIZES = (30, 100, 300, 1_000)
# The pairs that the paper compares.
PAIRS = (
    ("disagree_freq", BAYES),
    ("fusion_freq", "disagree_freq"),
    ("disagree_beta", "disagree_freq"),
    ("fusion_beta", "fusion_freq"),
    ("disagree_normal", "disagree_freq"),
    ("fusion_normal", "fusion_freq"),
    ("fusion_beta", "prob_mean"),
    ("learned", "prob_mean"),
    (WEIGHTED, "prob_mean"),
)


def measure(
    seeds: int = 6,
    members: int = 1_000,
    sizes: tuple[int, ...] = SIZES,
    resample: Resample = "bootstrap",
) -> Results:
    """Bootstrap members differ in both of the ways of §3.1: in their rows, and in their descent."""
    runs = [
        [[run(line, rows, seed, members, resample) for seed in range(seeds)] for rows in sizes]
        for line in LINES
    ]
    return Results(sizes, runs)


def print_areas(results: Results) -> None:
    header = ["", *(f"{line.name[0]}, {rows:,}" for line in LINES for rows in results.sizes)]
    print_table(
        "Mean risk-coverage area in thousandths, by set and train rows",
        header,
        (
            [name, *(f"{1000 * area:.1f}" for area in results.areas(name).mean(axis=2).flat)]
            for name in METHODS
        ),
    )
    rows = []
    for first, second in PAIRS:
        gaps = 1000 * (results.areas(first) - results.areas(second))
        errors = gaps.std(axis=2, ddof=1) / np.sqrt(gaps.shape[2])
        cells = zip(gaps.mean(axis=2).flat, errors.flat, strict=True)
        rows.append([f"{first} less {second}", *(f"{m:+z.1f} ± {e:.1f}" for m, e in cells)])
    print_table("Paired differences, with their standard errors", header, rows)


def print_variances(results: Results) -> None:
    """§4.1 finds that the variance at the clean edge grows with the rows, and ends the highest."""
    clean, ambiguous = np.abs(GRID + 2) < 1, GRID > 0
    rows = []
    for size, runs in zip(results.sizes, results.runs[1], strict=True):
        variances = np.array([each.plane[:, 1] for each in runs])
        left, right = (variances[:, zone].max(axis=1) for zone in (clean, ambiguous))
        higher = f"{np.sum(left > right)} of {len(runs)}"
        rows.append([f"{size:,}", f"{left.mean():.3f}", f"{right.mean():.3f}", higher])
    header = ["train rows", "at the clean edge", "in the ambiguous zone", "seeds with edge higher"]
    print_table("The mean peak of v_p on set b", header, rows)


def show(results: Results, folder: Path) -> None:
    print_areas(results)
    print_variances(results)
    figures.draw_sets(folder / "lorieul-1-sets.png")
    figures.draw_areas(results, folder / "lorieul-2-areas.png")
    figures.draw_plane(results, folder / "lorieul-3-plane.png")
    figures.draw_percentiles(results, folder / "lorieul-4-percentiles.png")
    figures.draw_boundaries(folder / "lorieul-5-6-boundaries.png")
    figures.draw_learned(results, folder / "lorieul-7-learned.png")
