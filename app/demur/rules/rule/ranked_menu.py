"""Labels, subsets and a reject, where the best subsets are found by ranking and never listed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.rules.rule.menu import DOUBT, LABEL, REJECT, SUBSET, TIE, Choice, Menu, Option, doubt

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

    def choose(self, weights: Floats, posterior: Floats, barred: Bools) -> Choice:
        gain = self._label_gains(weights, posterior)
        option = gain.argmin(axis=1)
        best = gain[np.arange(len(gain)), option] + posterior @ weights[WRONG]
        if self.rejects:
            reject = posterior @ weights[REJECTED] + 2 * TIE
            option[(reject < best) | barred] = self.classes
            best = np.where(barred, -np.inf, np.minimum(best, reject))
        if self.max_subset < 2:
            return self.without_subsets(option)

        # Most rows have a label so good that no subset can match it: rank only the others.
        rows = np.flatnonzero(posterior @ self._subset_charges(weights).min(axis=(0, 1)) < best)
        best = best[rows]
        members = np.zeros((len(rows), self.classes), dtype=bool)
        for cost, classes in self._best_subsets(weights, posterior[rows]):
            better = np.flatnonzero(cost + TIE < best)
            best[better] = cost[better]
            members[better] = False
            members[better[:, None], classes[better]] = True
            option[rows[better]] = self.classes + 1
        chosen = option[rows] > self.classes
        return Choice(option, rows[chosen], members[chosen])

    def without_subsets(self, option: Ints) -> Choice:
        return Choice(option, option[:0], np.zeros((0, self.classes), dtype=bool))

    def repeat(self, answer: tuple[int, ...], rows: int) -> Choice:
        if len(answer) < 2:
            return self.without_subsets(np.full(rows, answer[0] if answer else self.classes))
        members = np.zeros((rows, self.classes), dtype=bool)
        members[:, list(answer)] = True
        return Choice(np.full(rows, self.classes + 1), np.arange(rows), members)

    def unfold(self, choice: Choice) -> tuple[Ints, Bools]:
        kind = np.where(choice.option < self.classes, LABEL, REJECT)
        members = choice.option[:, None] == np.arange(self.classes)
        kind[choice.rows], members[choice.rows] = SUBSET, choice.members
        return kind, members

    def tally(self, choice: Choice, mass: Floats) -> Floats:
        option, tally = choice.option, self.blank()
        own = mass[np.arange(len(mass)), np.minimum(option, self.classes - 1)]
        tally[RIGHT] = np.bincount(option, own, self.classes)[: self.classes]
        tally[WRONG] = np.maximum((option < self.classes) @ mass - tally[RIGHT], 0)
        tally[REJECTED] = (option == self.classes) @ mass
        if self.named:
            tally[NAMED:] = (option == np.array(self.named)[:, None]) @ mass
        if len(choice.rows):
            inside = mass[choice.rows]
            held = inside * choice.members
            counts = np.ones((2, len(inside)))
            counts[1] = choice.members.sum(axis=1)
            tally[[HOLDS, HOLDS_EACH]] = counts @ held
            tally[[MISSES, MISSES_EACH]] = counts @ (inside - held)
            tally[DOUBT] = doubt(inside)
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

    def options(self, weights: Floats, posterior: Floats, count: int) -> list[Option]:
        costs = self._label_gains(weights, posterior[None])[0] + posterior @ weights[WRONG]
        found = [
            Option("label", (int(label),), float(costs[label]))
            for label in np.argsort(costs, kind="stable")[:count]
        ]
        for cost, classes in self._best_subsets(weights, posterior[None]):
            found.append(Option("subset", tuple(classes[0].tolist()), float(cost[0])))
        if self.rejects:
            found.append(Option("reject", (), float(posterior @ weights[REJECTED])))
        return found

    def _label_gains(self, weights: Floats, posterior: Floats) -> Floats:
        """Each label's cost (n, N), less what a label that is always wrong would cost."""
        gain: Floats = posterior * (weights[RIGHT] - weights[WRONG])
        if self.named:
            gain[:, self.named] += posterior @ weights[NAMED:].T
        return gain

    def _subset_charges(self, weights: Floats) -> Floats:
        """(sizes from 2, [holds, misses], N)."""
        sizes = np.arange(2, self.max_subset + 1)[:, None, None]
        return weights[HOLDS : MISSES + 1] + sizes * weights[HOLDS_EACH : MISSES_EACH + 1]

    def _best_subsets(self, weights: Floats, posterior: Floats) -> Iterator[tuple[Floats, Ints]]:
        """For each size k, the cost (n,) and the classes (n, k) of each row's best subset.

        At a given size a subset's cost is a sum over its members, so the best holds the k classes
        with the lowest p_j·(holds_j − misses_j). Sizes share a ranking where they can.
        """
        surcharge = (
            (1 - posterior.max(axis=1)) * (posterior @ weights[DOUBT])
            if weights[DOUBT].any()
            else 0.0
        )
        ranked_by = np.full(self.classes, np.inf)
        for size, (holds, misses) in enumerate(self._subset_charges(weights), start=2):
            scale = np.abs(holds - misses).max() or 1.0
            slope = (holds - misses) / scale
            if np.abs(slope - ranked_by).max() > 1e-14:
                ranked_by, gain = slope, posterior * slope
                order = np.argsort(gain, axis=1, kind="stable")[:, : self.max_subset]
                totals = gain[np.arange(len(gain))[:, None], order].cumsum(axis=1)
            yield posterior @ misses + scale * totals[:, size - 1] + surcharge, order[:, :size]
