"""Jrad's Table 1 and Figures 1 and 2.

A large sample with its true posterior stands for the population. The theoretical rule is solved on
it, and every rule is tested on it, so no rule's test Lagrangian can fall below the optimum.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.patches import Patch

from benchmarks.papers import jrad_problem as problem
from benchmarks.papers.jrad_problem import AFTER, BEFORE, FEATURES, MAX_ERROR, measure_rates
from benchmarks.papers.output import (
    BLUE,
    GREEN,
    ORANGE,
    RED,
    mean_and_spread,
    new_figure,
    print_table,
    save,
)
from benchmarks.papers.solving import solve
from demur.arrays import Floats
from demur.demos import three_classes
from demur.model.model import Model
from demur.model.scoring.scores import Scores
from demur.model.sources.mixtures import log_mixture
from demur.rules.rule.answers import decide
from demur.rules.rule.rule import Rule

LIMITS = (0.01, 0.02, BEFORE, 0.05, 0.065, AFTER, 0.1, 0.12, 0.14, 0.17, 0.2)
MULTIPLIERS = ("theoretical", "estimated")
# The paper's Table 1: train, test and theoretical, for the four rates and the Lagrangian.
PUBLISHED = {
    BEFORE: [
        (0.147, 0.151, 0.150),
        (0.050, 0.049, 0.049),
        (0.029, 0.033, 0.028),
        (0.000, 0.007, 0.000),
        (0.141, 0.150, 0.149),
    ],
    AFTER: [
        (0.115, 0.118, 0.122),
        (0.049, 0.050, 0.050),
        (0.079, 0.082, 0.079),
        (0.000, 0.005, 0.000),
        (0.131, 0.123, 0.122),
    ],
}
CLASS_COLOURS = (BLUE, RED, GREEN)
# By the answer's classes as bits, w1 the lowest.
REGIONS = {
    1: ("w1", "#c3ddee"),
    2: ("w2", "#f6d5bd"),
    4: ("w3", "#c2e8dc"),
    3: ("w1 or w2", "#a578c8"),
    5: ("w1 or w3", "#2fb5c9"),
    6: ("w2 or w3", "#e0c020"),
    0: ("reject", "#444444"),
}


@dataclass(frozen=True)
class Results:
    """Every array ends in an axis of five: the four rates, and the Lagrangian at μ*.

    theoretical  (limits, 5)
    train, test  (seeds, limits, MULTIPLIERS, 5)
    model        that of the first seed
    rules        the theoretical rule for each limit
    """

    limits: tuple[float, ...]
    theoretical: Floats
    train: Floats
    test: Floats
    model: Model
    rules: list[Rule]


def measure(seeds: int = 20, rows: int = 200_000, limits: tuple[float, ...] = LIMITS) -> Results:
    models = [problem.fit(seed) for seed in range(seeds)]
    x = three_classes.sample(rows, seed=2_000_000)[FEATURES].to_numpy()
    truth = three_classes.true_posterior(x)
    known = replace(models[0].evidence, draws=Scores({"mixture": truth}))
    optima = [solve(known, problem.policy(limit)).rule for limit in limits]

    def judge(rule: Rule, at: int, scores: Scores, classes: Floats) -> Floats:
        rates = measure_rates(decide(rule, scores).members, classes)
        excess = rates[1:] - [MAX_ERROR, limits[at], 0]
        return np.append(rates, rates[0] + optima[at].multipliers @ excess)

    train, test = np.empty((2, seeds, len(limits), len(MULTIPLIERS), 5))
    for seed, model in enumerate(models):
        table = problem.training_table(seed)
        seen = problem.mixture_scores(model, table[FEATURES].to_numpy()), problem.one_hot(table)
        unseen = problem.mixture_scores(model, x), truth
        for at, limit in enumerate(limits):
            rules = optima[at], solve(model.evidence, problem.policy(limit)).rule
            train[seed, at] = [judge(rule, at, *seen) for rule in rules]
            test[seed, at] = [judge(rule, at, *unseen) for rule in rules]
    assert known.draws
    theoretical = np.array([judge(rule, at, known.draws, truth) for at, rule in enumerate(optima)])
    return Results(limits, theoretical, train, test, models[0], optima)


def print_table_1(results: Results) -> None:
    header = ["", "paper: train / test / theory", "theory"]
    header += [f"{part}, {kind} μ" for kind in MULTIPLIERS for part in ("train", "test")]
    for limit, published in PUBLISHED.items():
        at = results.limits.index(limit)
        rows = [
            [
                name,
                " / ".join(f"{value:.3f}" for value in published[k]),
                f"{results.theoretical[at, k]:z.3f}",
                *(
                    mean_and_spread(part[:, at, kind, k])
                    for kind in range(len(MULTIPLIERS))
                    for part in (results.train, results.test)
                ),
            ]
            for k, name in enumerate((*problem.RATES, "Lagrangian"))
        ]
        print_table(f"Table 1, P_I ≤ {limit}, {len(results.test)} seeds", header, rows)
        print(f"\nTheoretical μ: {results.rules[at].multipliers.round(2)}")
        for kind, name in enumerate(MULTIPLIERS):
            test = results.test[:, at, kind]
            gaps = test[:, -1] - results.theoretical[at, -1]
            print(
                f"With {name} μ, the test Lagrangian is {gaps.mean():.4f} above the optimum "
                f"(worst seed {gaps.max():.4f}), and P_E is over its limit "
                f"for {np.sum(test[:, 1] > MAX_ERROR)} seeds."
            )


def draw_partition(results: Results, path: Path) -> None:
    model, table = results.model, problem.training_table(0)
    x1, x2 = np.meshgrid(np.linspace(-6, 6.5, 500), np.linspace(-5, 5.5, 420))
    x = np.column_stack([x1.ravel(), x2.ravel()])
    panels = {
        "Learned from 200 rows a class": (
            solve(model.evidence, problem.policy(AFTER)).rule,
            problem.mixture_scores(model, x),
        ),
        "From the true densities": (
            results.rules[results.limits.index(AFTER)],
            Scores({"mixture": three_classes.true_posterior(x)}),
        ),
    }
    figure = new_figure(10, 4.9)
    axes = figure.subplots(1, 2, sharey=True)
    colours = ListedColormap([to_rgb(REGIONS[bits][1]) for bits in range(7)])
    for ax, (title, (rule, scores)) in zip(axes, panels.items(), strict=True):
        bits = (decide(rule, scores).members @ [1, 2, 4]).reshape(x1.shape)
        ax.pcolormesh(x1, x2, bits, cmap=colours, vmin=0, vmax=6)
        ax.set(title=title, xlabel="x1", aspect="equal")
    axes[0].set_ylabel("x2")

    mixtures, z = problem.mixtures_at(model, x)
    owners = np.repeat(np.arange(3), mixtures.sizes)
    for k, colour in enumerate(CLASS_COLOURS):
        own = (
            part[owners == k] for part in (mixtures.weights, mixtures.means, mixtures.covariances)
        )
        density = np.exp(log_mixture(z, *own)).reshape(x1.shape)
        levels = density.max() * np.array([0.1, 0.5])
        axes[0].contour(x1, x2, density, levels, colors=colour, linewidths=0.8)
        points = table[table["label"] == model.classes[k]]
        axes[0].plot(points["x1"], points["x2"], ".", color=colour, markersize=2.5)
    patches = [Patch(color=colour, label=name) for name, colour in REGIONS.values()]
    figure.legend(handles=patches, loc="outside lower center", ncols=7, frameon=False)
    save(figure, path)


def draw_sweep(results: Results, path: Path) -> None:
    figure = new_figure(10, 3.6)
    panels = {-1: "Lagrangian", 1: "P_E, limit 0.05", 2: "P_I"}
    for ax, (k, title) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for kind, colour in enumerate((BLUE, ORANGE)):
            values = results.test[:, :, kind, k]
            label = f"test, {MULTIPLIERS[kind]} μ: mean, and 10th to 90th percentile"
            ax.plot(results.limits, values.mean(axis=0), color=colour, label=label)
            band = np.percentile(values, [10, 90], axis=0)
            ax.fill_between(results.limits, *band, color=colour, alpha=0.18, linewidth=0)
        ax.plot(results.limits, results.theoretical[:, k], "k--", label="optimum")
        ax.set(title=title, xlabel="limit on P_I")
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    save(figure, path)


def show(results: Results, figures: Path) -> None:
    print_table_1(results)
    gaps = (results.test[..., -1].mean(axis=0).T - results.theoretical[:, -1]).max(axis=1)
    print(f"\nOver all limits, the widest mean gap with each kind of μ: {gaps.round(4)}")
    draw_partition(results, figures / "jrad-1-partition.png")
    draw_sweep(results, figures / "jrad-2-sweep.png")
