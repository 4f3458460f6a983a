"""The scored rows that a bundle keeps, so that a policy can be solved without refitting."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from demur.arrays import Floats, Ints
from demur.model.scoring.quality import measure_quality
from demur.model.scoring.scores import Posterior, Scores, join_scores
from demur.tables.schema.segments import NO_SEGMENTS, Segments


@dataclass(frozen=True)
class HeldOut:
    """Rows that no network, tree or density was trained on, with every score.

    labels  (n,) the index of each row's true class
    lots    (n,) the index of each row's lot, from 0 without gaps; None if rows are independent
    """

    scores: Scores
    labels: Ints
    lots: Ints | None = None

    @property
    def units(self) -> Ints:
        """The independent unit (n,) that each row belongs to: its lot, or else itself."""
        return np.arange(len(self.labels)) if self.lots is None else self.lots

    def count_units(self, of: int | None = None) -> int:
        """The units that hold the class `of`, or any class."""
        return len(np.unique(self.units if of is None else self.units[self.labels == of]))

    def joined(self, other: "HeldOut") -> "HeldOut":
        """These rows, then those of `other`, whose lots are different ones."""
        lots = None
        if self.lots is not None:
            lots = np.append(self.lots, other.units + self.count_units())
        scores = join_scores([self.scores, other.scores])
        return HeldOut(scores, np.append(self.labels, other.labels), lots)

    def quality(self) -> dict[Posterior, dict[str, float]]:
        """How good each posterior is on these rows."""
        return {name: measure_quality(p, self.labels) for name, p in self.scores.posteriors.items()}


@dataclass(frozen=True)
class Evidence:
    """All that the solver may know of a model.

    class_shares  (N,) the class mix that the posteriors assume; every share is positive
    draws         rows drawn from the mixtures, with the `mixture` posterior and novelty only
    table_rows    how many rows the table had, or None if the certify rows were not split from
                  it class by class: they came as their own file, or from a line's audits
    audits        how many audits a recalibration had, or None for a model that was fitted
    folds         how many folds the model was fitted with, if any
    out_of_fold   which of `tune` and `certify` hold rows that other folds' models learned from. If
                  both do, they are the same rows, and nothing can be certified
    fold_units    for a model without folds, the rows or lots that folds would test on: of each
                  class, then of all. None if that is not known
    recent        for a learned model, a fair sample of its line's parts, with no criteria
    can_learn     whether a line can train its successor
    had_folds     it stands in for a model with folds, whose policies its certify rows can test
    segments      the columns by which limits may be split
    caveats       what may void a limit that is tested on these rows, for the user to judge
    has_drift     the certify rows are the latest of a table that drifts, and only they may test
    """

    classes: tuple[str, ...]
    class_shares: Floats
    tune: HeldOut
    certify: HeldOut
    draws: Scores | None = None
    table_rows: int | None = None
    audits: int | None = None
    folds: int | None = None
    out_of_fold: tuple[Literal["tune", "certify"], ...] = ()
    fold_units: tuple[int, ...] | None = None
    recent: Scores | None = None
    can_learn: bool = False
    had_folds: bool = False
    segments: Segments = NO_SEGMENTS
    caveats: tuple[str, ...] = ()
    has_drift: bool = False

    @property
    def is_learned(self) -> bool:
        """Whether its line trained it, and kept no row that could test a limit."""
        return bool(self.out_of_fold) and not self.folds

    @property
    def can_certify(self) -> bool:
        """Whether the certify rows had no part in the model."""
        return "certify" not in self.out_of_fold

    @property
    def tested_rows(self) -> str:
        """What messages call the rows in `certify`."""
        return "certify" if self.can_certify else self.tuned_rows

    @property
    def tuned_rows(self) -> str:
        """What messages call the rows in `tune`."""
        return "out-of-fold" if self.out_of_fold and self.folds else "tune"

    @property
    def guarantees(self) -> tuple[Literal["certified", "cross-validated"], ...]:
        """The guarantees that these rows can test, the firmest first."""
        if self.is_learned:
            return ()
        if not (self.folds or self.had_folds):
            return ("certified",)
        return ("certified", "cross-validated") if self.can_certify else ("cross-validated",)

    @property
    def as_if_recalibrated(self) -> "Evidence":
        """To check a policy for a recalibration, whose audits can certify. Never to solve on."""
        return replace(self, out_of_fold=())

    @cached_property
    def cross_validated(self) -> "Evidence":
        """As a cross-validated limit sees it: all the rows order the rules, and all test them.

        A recalibration leaves no row out of fold, so its evidence stays as it is. So does that of
        a table that drifts.
        """
        if self.out_of_fold != ("tune",) or self.has_drift:
            return self
        rows = self.tune.joined(self.certify)
        return replace(self, tune=rows, certify=replace(rows), out_of_fold=("tune", "certify"))
