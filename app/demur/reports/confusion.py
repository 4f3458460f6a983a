"""What the rule answers for each true class, subsets and rejects included."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from demur.reports.subject import Subject
from demur.rules.rule.menu import LABEL, REJECT, SUBSET

_LISTED = 6


@dataclass(frozen=True)
class ClassRow:
    """The rows of one true class. `labels` counts each label given, and `right` is its own."""

    name: str
    rows: int
    labels: list[int]
    right: int
    subset_right: int
    subset_wrong: int
    rejects: int

    @property
    def wrong(self) -> int:
        return sum(self.labels) - self.right + self.subset_wrong

    @property
    def review(self) -> int:
        return self.subset_right + self.subset_wrong + self.rejects


@dataclass(frozen=True)
class Confusion:
    """`mistakes` holds the commonest (true class, label, rows); `subsets`, (classes, rows)."""

    classes: list[ClassRow]
    mistakes: list[tuple[str, str, int]]
    subsets: list[tuple[list[str], int]]

    @property
    def unsaid(self) -> list[str]:
        """The classes that have rows, but that no row gets as its label."""
        given = np.sum([row.labels for row in self.classes], axis=0)
        return [row.name for k, row in enumerate(self.classes) if row.rows and not given[k]]

    @property
    def worst_first(self) -> list[ClassRow]:
        def rates(row: ClassRow) -> tuple[float, float]:
            return row.wrong / max(row.rows, 1), row.review / max(row.rows, 1)

        return sorted(self.classes, key=rates, reverse=True)


def tabulate(subject: Subject) -> Confusion:
    names, truth, wrong = subject.model.classes, subject.shown.rows.labels, subject.wrong
    kind, members = subject.answers.kind, subject.answers.members
    labelled, in_subset = kind == LABEL, kind == SUBSET
    matrix = np.zeros((len(names), len(names)), dtype=np.int64)
    np.add.at(matrix, (truth[labelled], members[labelled].argmax(axis=1)), 1)
    rows, subset_right, subset_wrong, rejects = (
        np.bincount(part, minlength=len(names)).tolist()
        for part in (
            truth,
            truth[in_subset & ~wrong],
            truth[in_subset & wrong],
            truth[kind == REJECT],
        )
    )
    mistakes = Counter(
        {(names[i], names[j]): int(matrix[i, j]) for i, j in np.argwhere(matrix) if i != j}
    )
    subsets = Counter(tuple(np.flatnonzero(row)) for row in members[in_subset])
    return Confusion(
        [
            ClassRow(name, rows[k], row, row[k], subset_right[k], subset_wrong[k], rejects[k])
            for k, (name, row) in enumerate(zip(names, matrix.tolist(), strict=True))
        ],
        [(*pair, count) for pair, count in mistakes.most_common(_LISTED)],
        [([names[k] for k in subset], count) for subset, count in subsets.most_common(_LISTED)],
    )
