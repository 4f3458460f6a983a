"""The decisions on a batch, and their fields.

The API, `demur predict`, the Python API and a replay all get a decision from here. The log's reader
puts the same fields together again from its columns.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np

from demur.arrays import Bools, Floats
from demur.deciding.batch import Batch
from demur.deciding.fields import UNCERTAINTIES
from demur.deciding.uncovered import name_columns, name_unknown_segments, with_earlier_reasons
from demur.model.model import Model
from demur.model.scoring.scores import Criterion, Scores
from demur.rules.rule.answers import Answers, decide
from demur.rules.rule.menu import KINDS, LABEL, REJECT, SUBSET
from demur.rules.rule.rule import Rule

Column = Sequence[Any]
Columns = Mapping[str, Column | dict[str, Column]]
"""By field. A field that is an object, such as `probabilities`, has a column for each member."""

_REASONS = np.array([None, "uncertain", "novel", "screening"])


@dataclass(frozen=True)
class ScoredBatch:
    """A batch with a model's scores. Any rule on that model can decide it."""

    model: Model
    batch: Batch
    scores: Scores

    @classmethod
    def of(cls, model: Model, batch: Batch, criteria: Collection[Criterion] = ()) -> Self:
        return cls(model, batch, model.score(batch.x, criteria, model.segment_of(batch.context)))

    def decide(self, rule: Rule) -> "Decisions":
        answers, warnings = decide(rule, self.scores), self.batch.warnings
        uncovered = self.scores.uncovered
        if rule.rejects_uncovered and uncovered is not None and uncovered.any():
            warnings = name_columns(self.model, self.batch, uncovered)
            if self.model.evidence.tune.scores.uncovered is None:  # A bundle of demur 0.1.
                answers = with_earlier_reasons(answers, rule, self.scores)
        if rule.cells and rule.cells.barred:
            warnings = name_unknown_segments(rule.cells, self.scores, self.batch, warnings)
        return Decisions(self, answers, warnings)


@dataclass(frozen=True)
class Decisions:
    scored: ScoredBatch
    answers: Answers
    warnings: Sequence[list[str]]

    def __len__(self) -> int:
        return len(self.scored.batch)

    @property
    def hold(self) -> Bools:
        """(n,) the parts that a person should see: all but the labels."""
        unlabelled: Bools = self.answers.kind != LABEL
        return unlabelled

    @cached_property
    def uncertainty(self) -> dict[str, Floats | None]:
        """(n,) each. One that the model cannot give is None."""
        scores = self.scored.scores
        negated_information, safety = scores.criteria.get("mean_kl"), scores.criteria.get("learned")
        columns = {
            "confidence": self.answers.probabilities.max(axis=1),
            "task_ambiguity": scores.task_ambiguity,
            # 0 − x rather than −x, which would show a zero as -0.0.
            "model_uncertainty": None if negated_information is None else 0.0 - negated_information,
            "agreement": scores.criteria.get("disagree_beta"),
            "fusion": scores.criteria.get("fusion_beta"),
            "error_probability": None if safety is None else 1.0 - safety,
            "novelty": scores.novelty,
        }
        return {name: columns[name] for name in UNCERTAINTIES}

    @cached_property
    def kinds(self) -> list[str]:
        return [KINDS[kind] for kind in self.answers.kind.tolist()]

    def columns(self) -> Columns:
        """Every field, in the order in which a decision shows them."""
        model, batch, answers = self.scored.model, self.scored.batch, self.answers
        rows, classes = len(self), self._classes()
        is_label, rejects = (answers.kind == LABEL).tolist(), answers.kind == REJECT
        return {
            **batch.carried,
            "model": [model.id] * rows,
            "decision": self.kinds,
            "label": [
                each[0] if one else None for each, one in zip(classes, is_label, strict=True)
            ],
            "classes": classes,
            "rejected": rejects.tolist(),
            "reason": _REASONS[rejects * (1 + answers.novel + 2 * answers.screened)].tolist(),
            "hold": self.hold.tolist(),
            "probabilities": dict(
                zip(model.classes, answers.probabilities.T.tolist(), strict=True)
            ),
            "uncertainty": {
                name: [None] * rows if column is None else column.tolist()
                for name, column in self.uncertainty.items()
            },
            "warnings": self.warnings,
        }

    def documents(self) -> list[dict[str, Any]]:
        """Each decision as a JSON object."""
        return _objects(self.columns(), len(self))

    def for_line(
        self, revision: int, step: int, warnings: Sequence[str], audit: Bools, chances: Floats
    ) -> list[dict[str, Any]]:
        """The same with a line's fields. The log will give each its `id` and `at`.

        warnings  the line's own, which go on every decision
        audit     (n,) those that were drawn for an audit, given their `chances` (n,)
        """
        rows, batch, fields = len(self), self.scored.batch, dict(self.columns())
        own = fields.pop("warnings")
        columns = {
            **dict.fromkeys(("id", "at"), [None] * rows),
            **batch.carried,
            "context": batch.context,
            "revision": [revision] * rows,
            "step": [step] * rows,
            **fields,
            "hold": (self.hold | audit).tolist(),
            "audit": audit.tolist(),
            "audit_probability": chances.tolist(),
            "warnings": [[*each, *warnings] for each in own] if warnings else own,
        }
        return _objects(columns, rows)

    def _classes(self) -> list[list[str]]:
        """The label, a subset's classes by falling probability, or none for a reject."""
        names, answers = self.scored.model.classes, self.answers
        firsts = zip(answers.kind.tolist(), answers.members.argmax(axis=1).tolist(), strict=True)
        classes = [[names[first]] if kind == LABEL else [] for kind, first in firsts]
        rows = np.flatnonzero(answers.kind == SUBSET)
        if len(rows):
            members = answers.members[rows]
            ranked = np.where(members, -answers.probabilities[rows], 1).argsort(kind="stable")
            sizes = members.sum(axis=1)
            leading = ranked[:, : sizes.max()].tolist()
            for row, order, size in zip(rows.tolist(), leading, sizes.tolist(), strict=True):
                classes[row] = [names[index] for index in order[:size]]
        return classes


def decide_batch(model: Model, rule: Rule, batch: Batch) -> Decisions:
    return ScoredBatch.of(model, batch, rule.criteria).decide(rule)


def _objects(columns: Columns, rows: int) -> list[dict[str, Any]]:
    """Copies of a full dict never have to grow, so this is quicker than one row at a time."""
    objects = list(map(dict.copy, repeat(dict.fromkeys(columns), rows)))
    for name, column in columns.items():
        cells = _objects(column, rows) if isinstance(column, dict) else column
        for each, cell in zip(objects, cells, strict=True):
            each[name] = cell
    return objects
