"""Labels, subsets and a reject, where the best subsets are found by ranking and never listed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.rules.rule.menu import (
    DOUBT,
    LABEL,
    REJECT,
    SUBSET,
    TIE,
    Choice,
    Menu,
    Option,
    doubt,
    expected,
    odds_that_keep_label,
    row_maxima,
    sum_by,
)

# A label is right or wrong. A subset holds or misses the true class, and does so once more for
# each of its members. From NAMED on, one event for each label that the policy singles out.
RIGHT, WRONG, HOLDS, MISSES, HOLDS_EACH, MISSES_EACH, REJECTED, NAMED = range(1, 9)


@dataclass(frozen=True)
class RankedMenu(Menu):
    """Options 0 to N − 1 are the labels, N is the reject, and N + 1 is any subset."""

    classes: int
    max_subset: int
    rejects: bool
    named: tuple[int, ...] = ()

    def blank(self) -> Floats:
        return np.zeros((NAMED + len(self.named), self.classes))

    @property
    def label_options(self) -> Ints:
        return np.arange(self.classes)

    def unlikely_labels(self, joint: Floats) -> Bools:
        return joint < row_maxima(joint)[:, None]

    def choose(
        self, weights: Floats, posterior: Floats, barred: Bools, unlikely: Bools | None = None
    ) -> Choice:
        gain = self._label_gains(weights, posterior)
        if unlikely is not None:
            np.putmask(gain, unlikely, np.inf)
        option = gain.argmin(axis=1)
        best = gain.take(_row_starts(gain) + option) + expected(posterior, weights[WRONG])
        if self.rejects:
            reject = expected(posterior, weights[REJECTED]) + 2 * TIE
            reject[barred] = -np.inf
            option[reject < best] = self.classes
            np.minimum(best, reject, out=best)
        if self.max_subset < 2:
            return self.without_subsets(option)

        # Most rows have a label so good that no subset can match it: rank only the others.
        charges = self._subset_charges(weights)
        floors = np.minimum(charges[:, 0], charges[:, 1])
        rows = (expected(posterior, floors.min(axis=0)) < best).nonzero()[0]
        if not len(rows):
            return self.without_subsets(option)
        best, posterior = best[rows], posterior.take(rows, axis=0)
        if weights.ndim == 3:
            weights, floors = weights[:, rows], floors[:, rows]
        members = np.zeros(posterior.shape, dtype=bool)
        chosen = np.zeros(len(rows), dtype=bool)
        for size, (cost, classes) in enumerate(self._best_subsets(weights, posterior), start=2):
            better = (cost + TIE < best).nonzero()[0]
            best[better], chosen[better] = cost[better], True
            if size > 2:
                members[better] = False
            members[better[:, None], classes[better]] = True
            if (
                size == self.max_subset
                or not (expected(posterior, floors[size - 1 :].min(axis=0)) < best).any()
            ):
                break
        rows = rows[chosen]
        option[rows] = self.classes + 1
        return Choice(option, rows, members.compress(chosen, axis=0))

    def sure_odds(self, weights: Floats) -> float:
        own = weights[RIGHT]
        if self.named:
            own = own + (weights[NAMED:] * self._is_named).sum(axis=0)
        return odds_that_keep_label(own, self._rivals @ weights)

    def without_subsets(self, option: Ints) -> Choice:
        return Choice(option, option[:0], np.zeros((0, self.classes), dtype=bool))

    def fold(self, members: Bools) -> Choice:
        sizes = members.sum(axis=1)
        option = np.where(sizes == 1, members.argmax(axis=1), self.classes + (sizes > 1))
        return Choice(option, np.flatnonzero(sizes > 1), members[sizes > 1])

    def unfold(self, choice: Choice) -> tuple[Ints, Bools]:
        kind = np.where(choice.option < self.classes, LABEL, REJECT)
        members = choice.option[:, None] == np.arange(self.classes)
        kind[choice.rows], members[choice.rows] = SUBSET, choice.members
        return kind, members

    def examples(self) -> Choice:
        classes = np.arange(self.classes)
        steps = (classes - classes[:, None]) % self.classes  # Row k counts on from class k.
        sizes = sorted({1, min(2, self.max_subset), self.max_subset})
        reject = np.zeros((int(self.rejects), self.classes), bool)
        return self.fold(np.concatenate([*(steps < size for size in sizes), reject]))

    def tally(self, choice: Choice, mass: Floats) -> Floats:
        option, tally = choice.option, self.blank()
        own = mass.take(_row_starts(mass) + option, mode="clip")  # Only a label's is kept.
        tally[RIGHT] = np.bincount(option, own, self.classes)[: self.classes]
        tally[WRONG] = np.maximum((option < self.classes) @ mass - tally[RIGHT], 0)
        tally[REJECTED:] = (option == self._singled_out) @ mass
        if len(choice.rows):
            inside = mass.take(choice.rows, axis=0)
            held = inside * choice.members
            counts = np.ones((2, len(inside)))
            counts[1] = choice.members @ np.ones(self.classes)
            tally[HOLDS : HOLDS_EACH + 1 : 2] = counts @ held
            tally[MISSES : MISSES_EACH + 1 : 2] = counts @ (inside - held)
            tally[DOUBT] = doubt(inside)
        return tally

    def tally_by_cell(self, choice: Choice, mass: Floats, cells: Ints, count: int) -> Floats:
        option, classes = choice.option, self.classes
        tally = np.zeros((NAMED + len(self.named), count, classes))
        kind = np.maximum(option - (classes - 1), 0)  # A label, the reject or a subset.
        labelled, tally[REJECTED], _ = np.split(sum_by(kind * count + cells, mass, 3 * count), 3)
        own = mass.take(_row_starts(mass) + option, mode="clip") * (kind == 0)
        places = cells * classes + np.minimum(option, classes - 1)
        tally[RIGHT] = np.bincount(places, own, count * classes).reshape(count, classes)
        tally[WRONG] = np.maximum(labelled - tally[RIGHT], 0)
        for event, label in enumerate(self.named, NAMED):
            tally[event] = sum_by(cells[option == label], mass[option == label], count)
        if len(choice.rows):
            inside, sizes = mass[choice.rows], choice.members.sum(axis=1, keepdims=True)
            held, missed = inside * choice.members, inside * ~choice.members
            events = {HOLDS: held, MISSES: missed, HOLDS_EACH: sizes * held}
            events |= {
                MISSES_EACH: sizes * missed,
                DOUBT: (1 - row_maxima(inside))[:, None] * inside,
            }
            for event, values in events.items():
                tally[event] = sum_by(cells[choice.rows], values, count)
        return tally

    def losses(self, charges: Floats, choice: Choice, labels: Ints) -> Floats:
        event = np.where(choice.option == labels, RIGHT, WRONG)
        event[choice.option == self.classes] = REJECTED
        losses = charges[event, labels]
        for offset, label in enumerate(self.named):
            losses += (choice.option == label) * charges[NAMED + offset, labels]
        truth = labels[choice.rows]
        holds = choice.members[np.arange(len(truth)), truth]
        each = charges[np.where(holds, HOLDS_EACH, MISSES_EACH), truth]
        losses[choice.rows] = (
            charges[np.where(holds, HOLDS, MISSES), truth] + choice.members.sum(axis=1) * each
        )
        return losses

    def extremes(self, charges: Floats) -> tuple[Floats, Floats]:
        labels = np.where(np.eye(self.classes, dtype=bool), charges[RIGHT], charges[WRONG])
        labels[list(self.named)] += charges[NAMED:]
        answers = [labels]
        if self.rejects:
            answers.append(charges[[REJECTED]])
        if self.max_subset > 1:
            answers.extend(self._subset_charges(charges))
        stacked = np.concatenate(answers)
        return stacked.min(axis=0), stacked.max(axis=0)

    def options(
        self, weights: Floats, posterior: Floats, count: int, unlikely: Bools | None = None
    ) -> list[Option]:
        costs = self._label_gains(weights, posterior[None])[0] + posterior @ weights[WRONG]
        labels = np.argsort(costs, kind="stable")
        if unlikely is not None:
            labels = labels[~unlikely[labels]]
        found = [Option("label", (int(label),), float(costs[label])) for label in labels[:count]]
        for cost, classes in self._best_subsets(weights, posterior[None]):
            found.append(Option("subset", tuple(classes[0].tolist()), float(cost[0])))
        if self.rejects:
            found.append(Option("reject", (), float(posterior @ weights[REJECTED])))
        return found

    @cached_property
    def _singled_out(self) -> Ints:
        """The options (·, 1) behind the events from REJECTED on."""
        return np.array([self.classes, *self.named])[:, None]

    @cached_property
    def _is_named(self) -> Bools:
        """(named labels, N)."""
        return np.asarray(self._singled_out[1:] == np.arange(self.classes))

    @cached_property
    def _sizes(self) -> Floats:
        return np.arange(2.0, self.max_subset + 1)[:, None, None]

    @cached_property
    def _rivals(self) -> Floats:
        """The events (·, F) of each kind of answer but the right label.

        A subset's charge is linear in its size and its doubt, so their extremes stand for the rest.
        """
        event = np.eye(NAMED + len(self.named))
        rivals = [event[WRONG], *(event[WRONG] + event[NAMED:])]
        if self.rejects:
            rivals.append(event[REJECTED])
        for size in {2, self.max_subset} if self.max_subset > 1 else ():
            for once, each in ((HOLDS, HOLDS_EACH), (MISSES, MISSES_EACH)):
                subset = event[once] + size * event[each]
                rivals += [subset, subset + event[DOUBT]]
        return np.array(rivals)

    def _label_gains(self, weights: Floats, posterior: Floats) -> Floats:
        """Each label's cost (n, N), less what a label that is always wrong would cost."""
        gain: Floats = posterior * (weights[RIGHT] - weights[WRONG])
        if weights.ndim == 3:
            for label, charges in zip(self.named, weights[NAMED:], strict=True):
                gain[:, label] += expected(posterior, charges)
        elif self.named:
            gain[:, self.named] += posterior @ weights[NAMED:].T
        return gain

    def _subset_charges(self, weights: Floats) -> Floats:
        """(sizes from 2, [holds, misses], N), with rows before N if `weights` has them."""
        sizes = self._sizes if weights.ndim == 2 else self._sizes[..., None]
        return weights[HOLDS : MISSES + 1] + sizes * weights[HOLDS_EACH : MISSES_EACH + 1]

    def _best_subsets(self, weights: Floats, posterior: Floats) -> Iterator[tuple[Floats, Ints]]:
        """For each size k, the cost (n,) and the classes (n, k) of each row's best subset.

        At a given size a subset's cost is a sum over its members, so the best holds the k classes
        with the lowest p_j·(holds_j − misses_j). Sizes share a ranking where they can.
        """
        surcharge = (
            (1 - row_maxima(posterior)) * expected(posterior, weights[DOUBT])
            if np.count_nonzero(weights[DOUBT])
            else 0.0
        )
        ranked_by, starts = None, _row_starts(posterior)
        for size, (holds, misses) in enumerate(self._subset_charges(weights), start=2):
            slope = holds - misses
            scale = np.abs(slope).max() or 1.0
            slope /= scale
            if ranked_by is None or np.abs(slope - ranked_by).max() > 1e-14:
                ranked_by, gain, ranked = slope, posterior * slope, 0
                order, total = np.empty((self.max_subset, len(gain)), np.intp), np.zeros(len(gain))
            # One minimum after another: a subset is small, and a sort of each row is slow.
            for place in order[ranked:size]:
                cells = gain.argmin(axis=1, out=place) + starts
                total += gain.take(cells)
                gain.put(cells, np.inf)
            ranked = size
            yield expected(posterior, misses) + scale * total + surcharge, order[:size].T


def _row_starts(values: Floats) -> Ints:
    """Where each row begins in the flattened array."""
    return np.arange(0, values.size, values.shape[1])
