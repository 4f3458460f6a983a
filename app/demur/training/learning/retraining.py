"""Trains a model's successor on its line's outcomes, with the options of the first fit.

Whether a part was inspected depends only on its features and on chance, so the inspected parts
teach P(class | features) without bias. They are no fair sample of the line, though. Whatever
stands for the line is therefore reweighted, or taken from recent decisions: the scale of novelty,
the class mix, the held-out rows in the evidence, and the rows on which the dual is solved.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from demur.arrays import Bools, Floats, Ints
from demur.model.bundle.kept_rows import CARRIED, FIRST_TABLE, inherited_files
from demur.model.bundle.manifest import build_model
from demur.model.evidence import Evidence
from demur.model.model import Model
from demur.model.scoring.scorer import Scorer
from demur.model.scoring.scores import Scores
from demur.model.sources.external import ExternalScores
from demur.tables.schema.features import UNSEEN, Schema
from demur.training.calibration import calibrate_scorer
from demur.training.fitting import train_scorer
from demur.training.held_out import hold_out
from demur.training.learning.lesson import Lesson
from demur.training.learning.memory import brier_scores, choose_memory, remembered
from demur.training.learning.pool import Pool, gather_pool
from demur.training.options import FitOptions
from demur.training.sources.densities import fit_novelty
from demur.version import __version__

FEWEST_TUNE, MOST_TUNE, MOST_COMPARED = 20, 1_000, 300
FEWEST_REFERENCE = 400
FEWEST_ROWS = 5  # To train on, and to hold out.
_CARRIED_OPTIONS = "members", "resample", "reject_cost", "seed"


class TooFewOutcomes(Exception):
    """There are too few rows to train on, or to hold out."""


@dataclass(frozen=True)
class Successor:
    """A new model, and the ids of the decisions that it was trained on."""

    model: Model
    trained: Ints


def learn_model(parent: Model, lesson: Lesson, *, adds_classes: bool = True) -> Successor:
    """Its card's `learning` compares the two on the newest rows that neither was trained on."""
    pool, seed = gather_pool(parent, lesson, adds_classes=adds_classes), parent.card["seed"]
    if min(pool.held_out.sum(), (~pool.held_out).sum()) < FEWEST_ROWS:
        raise TooFewOutcomes
    memory = choose_memory(pool, seed)
    held_out = np.flatnonzero(pool.held_out)
    tune = held_out[: np.clip((held_out < memory).sum(), FEWEST_TUNE, MOST_TUNE)]
    train = np.setdiff1d(np.flatnonzero(remembered(pool, memory, seed)), tune)
    scorer = _train(parent, lesson.schema, pool, train, tune)

    def coded(segment: Ints) -> Ints | None:
        return segment if lesson.schema.segments else None

    oldest = pool.decisions[tune].min()
    recent = lesson.recent.take(lesson.recent.decisions >= oldest)
    weights = _weights(pool, tune, recent.withheld)
    # From all the tune rows for the scale, and from as many as they are worth for the evidence.
    fair = tune[_resample(weights, round(1 / np.square(weights).sum()))]
    in_table = tune[~pool.from_line[tune]][: max(0, FEWEST_REFERENCE - len(recent.x))]
    reference = np.concatenate([recent.x, pool.x[in_table]])
    shares = len(tune) * np.bincount(pool.labels[tune], weights, len(pool.classes)) + 0.5
    with threadpool_limits(1, user_api="blas"):  # As in a server, so that the scores are its own.
        scorer = _with_novelty(scorer, pool.x[tune[_resample(weights, 2 * len(tune))]])
        rows = hold_out(scorer, *pool.rows(fair), None, coded(pool.segment[fair]))
        sample = None
        if len(reference) > len(fair):
            segment = coded(np.append(recent.segment, pool.segment[in_table]))
            sample = replace(scorer.score(reference), segment=segment)
        evidence = Evidence(
            pool.classes,
            shares / shares.sum(),
            rows,
            rows,
            out_of_fold=("tune", "certify"),
            recent=sample,
        )
        compared = _compare(parent, scorer, pool, tune[pool.from_line[tune]][:MOST_COMPARED])
    card = {name: value for name, value in parent.card.items() if name != "recalibration"} | {
        "split": {"train": len(train), "tune": len(tune), "certify": 0},
        "quality": rows.quality(),
        "warnings": [],
        "version": __version__,
        "learning": {
            "parent": parent.id,
            "outcomes": int(pool.from_line.sum()),
            "last_decision": int(pool.decisions.max()),
            "memory": memory if memory < len(pool.labels) else None,
            "new_classes": [name for name in pool.classes if name not in parent.classes],
            **compared,
        },
    }
    files = inherited_files(parent.files)
    files.pop(CARRIED, None)
    if FIRST_TABLE in files:
        files |= pool.carried_file()
    return Successor(
        build_model(lesson.schema, scorer, evidence, card, files), pool.decisions[train]
    )


def _train(parent: Model, schema: Schema, pool: Pool, train: Ints, tune: Ints) -> Scorer:
    card = parent.card
    counts = np.bincount(pool.labels[train], minlength=len(pool.classes)).clip(min=0.5)
    shares = counts / counts.sum()
    if external := parent.scorer.source(ExternalScores):
        with threadpool_limits(1, user_api="blas"):
            bare = Scorer((external,))
            return calibrate_scorer(bare, pool.rows(train), shares, card["reject_cost"])
    options = FitOptions(**{name: card[name] for name in _CARRIED_OPTIONS})
    return train_scorer(schema, pool.rows(train), pool.rows(tune), shares, options)


def _weights(pool: Pool, rows: Ints, withheld: Bools) -> Floats:
    """(n,) summing to 1, by which these rows are withheld as often as recent parts were."""
    weights, from_line = np.ones(len(rows)), pool.from_line[rows]
    for kind in (False, True):
        alike = from_line & (pool.withheld[rows] == kind)
        share = ((withheld == kind).sum() + 0.5) / (len(withheld) + 1)
        weights[alike] = share * from_line.sum() / max(1, alike.sum())
    return np.asarray(weights / weights.sum())


def _resample(weights: Floats, size: int) -> Ints:
    """Systematic resampling: each row about `size` times its weight."""
    return weights.cumsum().searchsorted((np.arange(size) + 0.5) / size)


def _with_novelty(scorer: Scorer, x: Floats) -> Scorer:
    if scorer.calibration.novelty is None:
        return scorer
    outputs = (each for chunk in scorer.chunks(x) for each in scorer.evaluate(chunk).values())
    log_density = np.concatenate([e.log_density for e in outputs if e.log_density is not None])
    novelty = fit_novelty(scorer, x, log_density)
    return replace(scorer, calibration=replace(scorer.calibration, novelty=novelty))


def _compare(parent: Model, scorer: Scorer, pool: Pool, rows: Ints) -> dict[str, Any]:
    """Mean Brier scores. A model that finds a row novel is taken to know nothing of it."""
    if not len(rows):
        return {"compared": 0, "before": None, "after": None}
    x, labels = pool.rows(rows)

    def score(scores: Scores, classes: tuple[str, ...]) -> float:
        posterior = np.zeros((len(x), len(pool.classes)))
        for label, name in enumerate(classes):
            if name in pool.classes:
                posterior[:, pool.classes.index(name)] = scores.posteriors["blend"][:, label]
        if scores.novelty is not None:
            posterior[scores.novelty >= 1] = 1 / len(pool.classes)
        if scores.uncovered is not None:
            posterior[scores.uncovered] = 1 / len(pool.classes)
        return float(brier_scores(posterior, labels).mean())

    known = np.array([len(each.categories) for each in parent.schema.features])
    is_category = np.array([each.kind == "category" for each in parent.schema.features])
    before = parent.score(np.where(is_category & (x >= known), UNSEEN, x))
    return {
        "compared": len(rows),
        "before": score(before, parent.classes),
        "after": score(scorer.score(x), pool.classes),
    }
