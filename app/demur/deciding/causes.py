"""The few features that made a part novel or doubtful, each with its value and the usual range."""

from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from demur.arrays import Floats
from demur.model.model import Model
from demur.model.scoring.scorer import Scorer, folds_of, pick_folds
from demur.model.sources.mixtures import Densities
from demur.model.sources.protocol import Chunk
from demur.model.sources.trees import Trees
from demur.shapes import Resource

Cause = Literal["uncovered", "novel", "doubt"]

_MOST_NAMED, _MOST_TRIED = 3, 32
_NOTABLE_GAIN = 4.0  # In nats: a value that is three standard deviations out.
_NOTABLE_PULL = 0.25  # Of the strongest feature's.
_USUAL = 0.005, 0.995
_ranges: WeakKeyDictionary[Model, dict[int, Floats]] = WeakKeyDictionary()


class Why(Resource):
    feature: str
    cause: Cause = Field(description="A value with no evidence, an unusual one, or one in doubt.")
    value: float | str | None
    usual: tuple[float | None, float | None] | None = Field(description="Null for a category.")
    towards: str | None = Field(description="In doubt: the class that it leaves open.")


def find_causes(model: Model, row: Floats, decision: dict[str, Any]) -> list[Why]:
    """For a decision on the encoded `row` (d,). Labels and `--scores` models have none."""
    folds = folds_of(model.scorer)
    fold = pick_folds(row[None], len(folds)).item()
    scorer = folds[fold]
    if (
        scorer.scaler is None
        or decision["decision"] == "label"
        or decision["reason"] == "screening"
    ):
        return []
    cause: Cause
    towards = None
    if decision["reason"] != "novel":
        order = np.argsort([-decision["probabilities"][name] for name in model.classes])
        cause, columns, towards = (
            "doubt",
            _doubtful(scorer, row, *order[:2]),
            model.classes[order[1]],
        )
    elif columns := np.flatnonzero(scorer.uncovered_columns(row[None])[0]).tolist():
        cause = "uncovered"
    else:
        cause, columns = "novel", _novel(scorer, row, at_least_one=not decision["warnings"])
    if fold not in (known := _ranges.setdefault(model, {})):
        known[fold] = _usual_ranges(scorer)
    values = list(model.schema.decode(row.tolist()).values())
    return [
        Why(
            feature=(feature := model.schema.features[column]).name,
            cause=cause,
            value=values[column],
            usual=known[fold][column].tolist() if feature.kind == "number" else None,
            towards=towards,
        )
        for column in columns[:_MOST_NAMED]
        if column < len(values) - model.schema.from_picture  # The heat map speaks for the others.
    ]


def _novel(scorer: Scorer, row: Floats, *, at_least_one: bool) -> list[int]:
    """One by one, the number whose leaving out raises the row's density most.

    The mixtures integrate it out exactly. That also finds a value which is odd only beside the
    others, and does not blame those others.
    """
    densities, scaler = scorer.source(Densities), scorer.scaler
    if densities is None or scaler is None:
        return []
    x, found = row.copy(), list[int]()
    while len(found) < _MOST_NAMED:
        numbers = densities.projection.columns[~np.isnan(x[densities.projection.columns])]
        if len(numbers) < 2:
            return found or numbers.tolist()
        tried = numbers[np.argsort(-np.abs(scaler.standardise(x[None])[0, numbers]))][:_MOST_TRIED]
        rows = np.tile(x, (len(tried) + 1, 1))
        rows[np.arange(len(tried)), tried] = np.nan
        chunk = Chunk(rows, scaler.standardise(rows), rows, np.isnan(rows))
        log_density = densities.evaluate(chunk).log_density
        assert log_density is not None
        gains = log_density[:-1] - log_density[-1]
        if gains.max() < _NOTABLE_GAIN and (found or not at_least_one):
            break
        found.append(int(tried[gains.argmax()]))
        x[found[-1]] = np.nan
    return found


def _doubtful(scorer: Scorer, row: Floats, likeliest: int, next_likeliest: int) -> list[int]:
    """The features that pull the trees hardest from the likeliest class to the next one."""
    if (trees := scorer.source(Trees)) is None or scorer.scaler is None:
        return []
    is_lost = np.isnan(row) & scorer.never_missing(len(row))
    shares = trees.contributions(np.where(is_lost, scorer.scaler.center, row))
    pulls = shares[next_likeliest] - shares[likeliest]
    if pulls.max() <= 0:  # None speaks for it, so name those that decide between the two.
        pulls = np.abs(pulls)
    return [int(j) for j in np.argsort(-pulls) if pulls[j] > _NOTABLE_PULL * pulls.max()]


def _usual_ranges(scorer: Scorer) -> Floats:
    """(d, 2) where 99 in 100 values lie by the mixtures, or in a wide table by a normal law."""
    scaler, densities = scorer.scaler, scorer.source(Densities)
    assert scaler
    z = np.tile([-2.58, 2.58], (len(scaler.center), 1))
    if densities and not densities.projection.left_out:
        draws = densities.mixtures.sample(4000, np.random.default_rng(0))
        z[densities.projection.columns] = np.quantile(draws, _USUAL, axis=0).T
    ranges: Floats = scaler.center[:, None] + scaler.scale[:, None] * z
    if scorer.coverage:
        ranges = ranges.clip(scorer.coverage.low[:, None], scorer.coverage.high[:, None])
    return ranges
