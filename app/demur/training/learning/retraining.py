"""Trains a model's successor on its line's outcomes, with the options of the first fit.

Whether a part was inspected depends only on its features and on chance, so the inspected parts
teach P(class | features) without bias. They are no fair sample of the line, though. Whatever
stands for the line is therefore reweighted, or taken from recent decisions: the scale of novelty,
the class mix, the held-out rows in the evidence, and the rows on which the dual is solved.
"""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from demur.arrays import Bools, Floats, Ints
from demur.model.bundle.kept_rows import CARRIED, FIRST_TABLE, inherited_files
from demur.model.bundle.manifest import build_model
from demur.model.evidence import Evidence
from demur.model.model import Model
from demur.model.scoring.scorer import Scorer
from demur.model.sources.external import ExternalScores
from demur.tables.schema.features import Schema
from demur.training.calibration import calibrate_scorer
from demur.training.fitting import train_scorer
from demur.training.held_out import hold_out
from demur.training.learning.comparison import compare_brier, score_as_parent
from demur.training.learning.line_data import LineData, TooFewOutcomes, word_new_classes
from demur.training.learning.memory import choose_memory, remembered
from demur.training.learning.pool import Pool, gather_pool
from demur.training.options import FitOptions
from demur.training.sources.densities import fit_novelty
from demur.version import __version__

FEWEST_TUNE, MOST_TUNE, MOST_COMPARED = 20, 1_000, 300
FEWEST_REFERENCE = 400
FEWEST_ROWS = 5  # To train on, and to hold out.
_CARRIED_OPTIONS = "members", "resample", "reject_cost", "seed"


@dataclass(frozen=True)
class Successor:
    """A new model, the decisions that it was trained on, and the rows that it was compared on."""

    model: Model
    trained: Ints
    compared: tuple[Floats, Ints]


def learn_model(parent: Model, data: LineData, adds_classes: bool) -> Successor:
    """Its card's `learning` compares the two on the newest rows that neither was trained on."""
    pool, seed = gather_pool(parent, data, adds_classes=adds_classes), parent.card["seed"]
    if min(pool.held_out.sum(), (~pool.held_out).sum()) < FEWEST_ROWS:
        raise TooFewOutcomes
    memory = choose_memory(pool, seed)
    held_out = np.flatnonzero(pool.held_out)
    tune = held_out[: np.clip((held_out < memory).sum(), FEWEST_TUNE, MOST_TUNE)]
    train = np.setdiff1d(np.flatnonzero(remembered(pool, memory, seed)), tune)
    scorer = _train(parent, data.schema, pool, train, tune)

    def coded(segment: Ints) -> Ints | None:
        return segment if data.schema.segments else None

    oldest = pool.decisions[tune].min()
    recent = data.recent.take(data.recent.id >= oldest)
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
        x, labels = pool.rows(tune[pool.decisions[tune] > data.last_seen][:MOST_COMPARED])
        briers = {"before": None, "after": None}
        if len(x):
            briers = compare_brier(
                score_as_parent(parent, x, pool.classes), scorer.score(x), labels
            )
    new_classes = [name for name in pool.classes if name not in parent.classes]
    card = {name: value for name, value in parent.card.items() if name != "recalibration"} | {
        "split": {"train": len(train), "tune": len(tune), "certify": 0},
        "quality": rows.quality(),
        "warnings": word_new_classes(new_classes),
        "version": __version__,
        "learning": {
            "parent": parent.id,
            "outcomes": int(pool.from_line.sum()),
            "last_decision": int(pool.decisions.max()),
            "memory": memory if memory < len(pool.labels) else None,
            "new_classes": new_classes,
            "compared": len(x),
            **briers,
        },
    }
    files = inherited_files(parent.files)
    files.pop(CARRIED, None)
    if FIRST_TABLE in files:
        files |= pool.carried_file()
    model = build_model(data.schema, scorer, evidence, card, files)
    return Successor(model, pool.decisions[train], (x, labels))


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
    """(n,) summing to 1, by which these rows are withheld as often as recent parts were.

    Within each kind, a row stands for 1/chance parts.
    """
    weights, from_line = 1 / pool.chance[rows], pool.from_line[rows]
    for kind in (False, True):
        alike = from_line & (pool.withheld[rows] == kind)
        share = ((withheld == kind).sum() + 0.5) / (len(withheld) + 1)
        weights[alike] *= share * from_line.sum() / max(1, weights[alike].sum())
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
