"""Why the model doubts: classes that overlap, or members that disagree (Lorieul §3)."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from demur.arrays import Bools, Floats, Ints
from demur.model.scoring.scores import Scores
from demur.reports import charts

_MOST_DOTS = 3000


@dataclass(frozen=True)
class Doubts:
    """(n,) each. The two kinds of doubt are in nats, and sum to the ensemble's entropy."""

    ambiguity: Floats
    uncertainty: Floats
    wrong: Bools

    @property
    def disagreement(self) -> float:
        """The share of all doubt that is the model's own."""
        return float(self.uncertainty.sum() / (self.uncertainty + self.ambiguity).sum())


def split_doubt(scores: Scores, likeliest: Ints, labels: Ints) -> Doubts | None:
    """None for a model without members that could disagree."""
    if scores.task_ambiguity is None or "mean_kl" not in scores.criteria:
        return None
    uncertainty = -scores.criteria["mean_kl"]
    if uncertainty.max() < 1e-9:
        return None
    return Doubts(scores.task_ambiguity, uncertainty, likeliest != labels)


def draw(doubts: Doubts) -> Markup:
    figure = charts.new_figure(3.9)
    axes = figure.subplots()
    drawn = np.random.default_rng(0).permutation(len(doubts.wrong))[:_MOST_DOTS]
    right, wrong = drawn[~doubts.wrong[drawn]], drawn[doubts.wrong[drawn]]
    for rows, marker, colour, alpha, word in (
        (right, "o", charts.BLUE, 0.35, "right"),
        (wrong, "x", charts.RED, 0.9, "wrong"),
    ):
        axes.scatter(
            doubts.ambiguity[rows],
            doubts.uncertainty[rows],
            s=16,
            marker=marker,
            color=colour,
            alpha=alpha,
            linewidths=1.1 if marker == "x" else 0,
            label=f"likeliest class is {word}",
            rasterized=True,
        )
    axes.set_xlabel("Task ambiguity (nats): the classes overlap")
    axes.set_ylabel("Model uncertainty (nats): members disagree")
    figure.legend(loc="outside upper right", ncols=2, markerscale=1.5)
    return charts.inline(figure, "Each row's model uncertainty against its task ambiguity")
