"""Answers logged rows with the active rule and with the shadow's, each row only once.

Both rules are taken as they were solved. A running limit moves only the active one, and to count
its moves would compare the controller with no controller, and not model with model.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from demur.arrays import Ints
from demur.deciding.batch import Batch
from demur.deciding.rule_inputs import RuleInputs, unpack_rows
from demur.errors import InvalidInput
from demur.ledger.control.revisions import Revision, read_revision
from demur.ledger.engine.database import Database
from demur.ledger.log.audits import read_rows
from demur.ledger.log.outcomes import in_chunks
from demur.model.model import Model
from demur.model.scoring.scores import Scores
from demur.rules.policy.parsing import parse_policy
from demur.rules.rule.menu import KINDS, SUBSET, Choice
from demur.rules.rule.rule import Rule
from demur.service.log.segments import segments_in
from demur.tables.schema.features import EncodedRow

_ROWS_AT_ONCE = 250
_NO_PART_OF_A_RULE = {"note", "audit", "recheck", "retest", "may_repeat", "on_alarm", "learn"}

Row = sa.Row[*tuple[Any, ...]]


class Answer(NamedTuple):
    """`option` is in its menu's own numbering, and `classes` are sorted by name."""

    option: int
    decision: str
    classes: tuple[str, ...]


class Answered(NamedTuple):
    ref: str | None
    audit: bool
    active: Answer
    shadow: Answer
    cell: int = 0  # Of the shadow's rule.

    @property
    def differs(self) -> bool:
        return self.active.classes != self.shadow.classes


@dataclass(frozen=True)
class Contender:
    model: Model
    rule: Rule

    def encode(self, logged: bytes) -> EncodedRow:
        """Columns that only the other model takes are dropped."""
        sent, schema = orjson.loads(logged), self.model.schema
        return schema.encode({name: sent[name] for name in schema.names if name in sent})

    def answer(self, rows: Sequence[EncodedRow], segment: Ints | None) -> list[Answer]:
        if not rows:
            return []
        scores = self.model.score(Batch.of(self.model.schema, rows).x, self.rule.criteria, segment)
        return _answers(self.rule, scores, self.model.classes)

    def segment_of(self, rows: Sequence[Row]) -> Ints | None:
        return segments_in(self.model.schema.segments, rows)

    def choice(self, answers: Sequence[Answer]) -> Choice:
        """The answers again, as the rule's menu charges them."""
        rows = [row for row, each in enumerate(answers) if each.decision == KINDS[SUBSET]]
        classes = self.model.classes
        members = [[name in answers[row].classes for name in classes] for row in rows]
        return Choice(
            np.array([each.option for each in answers], np.int64),
            np.array(rows, np.int64),
            np.array(members, bool).reshape(len(rows), len(classes)),
        )


class Replays:
    """The answers for one shadow under one revision.

    The active model may have been trained on what an earlier one decided. Such a row is answered
    by the model and rule of its own time, from its logged scores, if the limits were the same.
    """

    def __init__(self, revision: Revision, active: Contender, shadow: Contender) -> None:
        self.active, self.shadow = active, shadow
        self._terms = _terms(revision)
        self._known: dict[int, Answered | str] = {}

    def read(self, database: Database, numbers: Collection[int]) -> dict[int, Answered | str]:
        """By rising id, both answers, or why there are none. Pruned decisions are left out."""
        if len(self._known) > 4 * max(len(numbers), 5000):
            self._known = {each: self._known[each] for each in numbers if each in self._known}
        for some in in_chunks(set(numbers) - self._known.keys(), _ROWS_AT_ONCE):
            by_revision: dict[int, list[Row]] = defaultdict(list)
            with database.read() as connection:
                columns = "revision", "ref", "audit", "answer", "features", "scores"
                for row in read_rows(connection, some, *columns):
                    by_revision[row.revision].append(row)
                revisions = [read_revision(connection, number) for number in by_revision]
            for revision in revisions:
                self._known.update(self._answer(revision, by_revision[revision.revision]))
        return {number: self._known[number] for number in sorted(numbers) if number in self._known}

    def _answer(self, revision: Revision, rows: list[Row]) -> Iterator[tuple[int, Answered | str]]:
        model = self.active.model
        if revision.model == model.id:
            own = [self.active.encode(row.features) for row in rows]
            firsts = self.active.answer(own, self.active.segment_of(rows))
        elif self._is_comparable(revision, rows):
            rule = Rule.from_dict(revision.rule)
            table = unpack_rows([row.scores for row in rows], len(model.classes))
            scores = RuleInputs.of(rule).scores(table, has_novelty=True)
            firsts = _answers(rule, scores, model.classes)
        else:
            reason = "An earlier model decided them, under other limits or with other classes."
            yield from ((row.id, reason) for row in rows)
            return
        readable, encoded = [], []
        for row, first in zip(rows, firsts, strict=True):
            try:
                encoded.append(self.shadow.encode(row.features))
            except InvalidInput as error:
                yield row.id, f"The shadow cannot read them. {error.detail}"
            else:
                readable.append((row, first))
        segment, cells = (
            self.shadow.segment_of([row for row, _ in readable]),
            self.shadow.rule.cells,
        )
        places = [0] * len(encoded) if cells is None or segment is None else cells.of_codes(segment)
        seconds = self.shadow.answer(encoded, segment)
        for (row, first), second, cell in zip(readable, seconds, places, strict=True):
            yield row.id, Answered(row.ref, row.audit, first, second, int(cell))

    def _is_comparable(self, revision: Revision, rows: list[Row]) -> bool:
        classes = tuple(orjson.loads(rows[0].answer)["probabilities"])
        has_scores = all(row.scores for row in rows)
        return has_scores and (classes, _terms(revision)) == (
            self.active.model.classes,
            self._terms,
        )


def _terms(revision: Revision) -> dict[str, Any]:
    return parse_policy(revision.policy).model_dump(mode="json", exclude=_NO_PART_OF_A_RULE)


def _answers(rule: Rule, scores: Scores, classes: Sequence[str]) -> list[Answer]:
    choice = rule.choose(scores)
    kinds, members = rule.menu.unfold(choice)
    return [
        Answer(
            option, KINDS[kind], tuple(sorted(classes[k] for k in np.flatnonzero(inside).tolist()))
        )
        for option, kind, inside in zip(choice.option.tolist(), kinds, members, strict=True)
    ]
