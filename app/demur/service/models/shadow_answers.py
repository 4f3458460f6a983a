"""Answers logged rows with the active rule and with the shadow's, each row only once.

Both rules are taken as they were solved. A running limit moves only the active one, and to count
its moves would compare the controller with no controller, and not model with model.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from demur.deciding.rule_inputs import RuleInputs
from demur.ledger.control.revisions import Revision, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.log.outcomes import in_chunks
from demur.ledger.log.reading import DecisionRows, read_decisions
from demur.model.model import Model
from demur.model.scoring.scores import Scores
from demur.rules.policy.parsing import parse_policy
from demur.rules.rule.answers import decide
from demur.rules.rule.rule import Rule
from demur.service.models.logged import ReadableRows, encode_logged

_ROWS_AT_ONCE = 250
_NO_PART_OF_A_RULE = {"note", "audit", "recheck", "retest", "may_repeat", "on_alarm", "learn"}

Answer = tuple[str, ...]
"""The classes in an answer, sorted by name. A reject has none."""


class AnswerPair(NamedTuple):
    """Both answers to one part. `cell` is its segment under the shadow's rule."""

    active: Answer
    shadow: Answer
    cell: int


class ShadowAnswers:
    """The answers for one shadow under one revision.

    The active model may have been trained on what an earlier one decided. Such a row is answered
    by the model and rule of its own time, from its logged scores, if the limits were the same.
    """

    def __init__(self, revision: Revision, active: Model, shadow: Model, rule: Rule) -> None:
        self._active, self._shadow, self._shadow_rule = active, shadow, rule
        self._active_rule, self._terms = Rule.from_dict(revision.rule), _terms(revision)
        self._known: dict[int, AnswerPair | str] = {}

    def read(self, database: Database, numbers: Collection[int]) -> dict[int, AnswerPair | str]:
        """By rising id, both answers, or why there are none. Pruned decisions are left out."""
        if len(self._known) > 4 * max(len(numbers), 5000):
            self._known = {each: self._known[each] for each in numbers if each in self._known}
        for some in in_chunks(set(numbers) - self._known.keys(), _ROWS_AT_ONCE):
            with database.read() as connection:
                rows = read_decisions(
                    connection, some, "features", "context", "scores", classes=self._active.classes
                )
                revisions = [read_revision(connection, int(each)) for each in set(rows.revision)]
            for revision in revisions:
                self._known.update(self._answer(revision, rows[rows.revision == revision.revision]))
        return {number: self._known[number] for number in sorted(numbers) if number in self._known}

    def _answer(
        self, revision: Revision, rows: DecisionRows
    ) -> Iterator[tuple[int, AnswerPair | str]]:
        active, numbers = self._active, rows.id.tolist()
        if revision.model == active.id:
            firsts = _answer_anew(active, self._active_rule, encode_logged(active.schema, rows))
        elif self._is_comparable(revision, rows):
            rule = Rule.from_dict(revision.rule)
            scores = RuleInputs.of(rule).scores(rows.scores, has_novelty=True)
            firsts = _answers(rule, scores, active.classes)
        else:
            reason = "An earlier model decided them, under other limits or with other classes."
            yield from ((number, reason) for number in numbers)
            return
        encoded, cells = encode_logged(self._shadow.schema, rows), self._shadow_rule.cells
        for number, why in zip(compress(numbers, ~encoded.readable), encoded.errors, strict=True):
            yield number, f"The shadow cannot read them. {why}"
        seconds = _answer_anew(self._shadow, self._shadow_rule, encoded)
        places = [0] * len(seconds)
        if cells is not None and encoded.segment is not None:
            places = cells.of_codes(encoded.segment).tolist()
        pairs = map(AnswerPair, compress(firsts, encoded.readable), seconds, places)
        yield from zip(compress(numbers, encoded.readable), pairs, strict=True)

    def _is_comparable(self, revision: Revision, rows: DecisionRows) -> bool:
        is_alike = rows.classes_of[revision.model] == self._active.classes
        return is_alike and _terms(revision) == self._terms and not np.isnan(rows.scores).any()


def _terms(revision: Revision) -> dict[str, Any]:
    return parse_policy(revision.policy).model_dump(mode="json", exclude=_NO_PART_OF_A_RULE)


def _answer_anew(model: Model, rule: Rule, rows: ReadableRows) -> list[Answer]:
    if not len(rows.x):
        return []
    return _answers(rule, model.score(rows.x, rule.criteria, rows.segment), model.classes)


def _answers(rule: Rule, scores: Scores, classes: Sequence[str]) -> list[Answer]:
    return [tuple(sorted(compress(classes, each))) for each in decide(rule, scores).members]
