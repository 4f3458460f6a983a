"""From a policy's costs and constraints to charges on a menu. It takes no held-out row."""

from collections.abc import Iterator, Sequence

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput, TooLarge
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.constraint import Constraint, LinearRate, Term
from demur.rules.policy.fields import listed
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import as_written, origin_of, spread_policy
from demur.rules.problem.charges import cost_charges, rate_charges, ratio_charges, sum_on_gained
from demur.rules.problem.rates import Mean, Rate
from demur.rules.problem.scopes import find_scopes
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.ranked_menu import RankedMenu
from demur.tables.schema.segments import Segments

MAX_CHARGES = 20_000_000  # Numbers in all of a policy's charges: 160 MB.


class Compiler:
    """`policy` is spread over the segments, and `stated` is as it was written.

    Whatever in it does not fit the classes or the segments raises InvalidInput, with the field.
    """

    def __init__(self, policy: Policy, names: Sequence[str], segments: Segments) -> None:
        self.stated = as_written(policy)
        self.classes = classes = ClassIndex(names)
        self.policy = policy = spread_policy(policy, segments)
        self.cells, self.scopes = find_scopes(policy, segments)
        self.ranked = RankedMenu(
            classes=len(classes),
            max_subset=1 if policy.criterion else min(policy.max_subset, len(classes) - 1),
            rejects=policy.costs.reject is not None,
            named=tuple(sorted({classes.find(*named) for named in _named_labels(self.stated)})),
        )
        self.menu = self.ranked if policy.options is None else self._listed(policy.options)
        if self.cells and self.cells.barred and not self.menu.rejects:
            field = "options" if policy.options else "costs.reject"
            raise InvalidInput(
                f"{field}: a limit with `per` or `where` rejects the parts of an unknown segment, "
                "and rejects are off.",
                field=field,
            )
        rates = sum(len(constraint.terms or "1") for constraint in policy.constraints)
        size = max(self.ranked.blank().size, len(policy.options or ()) * len(classes))
        if rates * size * (self.cells.count if self.cells else 1) > MAX_CHARGES:
            raise TooLarge(
                f"{rates} rates over this many classes and answers are too many to solve: "
                "use fewer constraints, segments, options or `as` labels."
            )

    def cost(self) -> Rate:
        costs = self.policy.costs
        if costs.matrix is not None:
            return self._matrix(costs.matrix, "costs.matrix")
        return Rate.overall(self._on_menu(cost_charges(self.ranked, costs, self.classes)))

    def overall(self, rate: LinearRate) -> Rate:
        return Rate.overall(self._on_menu(rate_charges(self.ranked, rate)))

    def rates(self) -> tuple[Rate, ...]:
        stated = [
            self._rate(constraint, f"constraints.{index}")
            for index, constraint in enumerate(self.stated.constraints)
        ]
        return tuple(
            stated[origin_of(self.policy, index)].within(scope)
            for index, scope in enumerate(self.scopes)
        )

    def priors(self) -> Floats | None:
        given, classes = self.stated.priors, self.classes
        if given is None:
            return None
        priors = np.zeros(len(classes))
        if isinstance(given, dict):
            priors[[classes.find(name, "priors") for name in given]] = list(given.values())
        elif len(given) == len(classes):
            priors[:] = np.array(given)[self._places()]
        if not priors.all():
            raise InvalidInput(
                f"priors: give a share for each of the model's {len(classes)} classes; "
                f"{classes.names[int(priors.argmin())]!r} has none.",
                field="priors",
            )
        return priors / float(priors.sum())

    def _rate(self, constraint: Constraint, field: str) -> Rate:
        if constraint.matrix is not None:
            return self._matrix(constraint.matrix, f"{field}.matrix")
        gained = self.classes.known(constraint.gained)
        if constraint.terms is not None:
            return self._sum(constraint.terms, gained, f"{field}.terms")
        assert constraint.rate is not None
        among, said = self._classes_of(constraint, field)
        gained &= ~among
        if gained.any() or constraint.rate == "label_error":
            charged = ratio_charges(self.ranked, constraint.rate, among, said, gained)
            faults, counted = map(self._on_menu, charged)
            mean = Mean(faults, among | gained, counts_errors=True)
            return Rate((mean,), Mean(counted, mean.among), is_share=True)
        charges = self._on_menu(rate_charges(self.ranked, constraint.rate, said, self.policy.audit))
        mean = Mean(charges, among, constraint.counts_errors)
        return Rate((mean,), is_share=constraint.rate not in ("set_size", "workload"))

    def _sum(self, terms: list[Term], gained: Bools, field: str) -> Rate:
        """Terms on the same rows become one part, so that they are bounded as one mean.

        A sum of several parts can have no ratio among them. So each keeps to its own classes, and
        the faults on the `gained` ones (N,) are a further part, as a share of the rows of both.
        """
        means: dict[bytes, Mean] = {}
        erring: dict[bytes, list[tuple[Term, Bools | None]]] = {}
        for index, term in enumerate(terms):
            among, said = self._classes_of(term, f"{field}.{index}")
            charges = term.weight * self._on_menu(
                rate_charges(self.ranked, term.rate, said, self.policy.audit)
            )
            earlier = means.get(key := among.tobytes())
            errors = term.counts_errors or bool(earlier and earlier.counts_errors)
            means[key] = Mean(charges + (earlier.charges if earlier else 0), among, errors)
            if term.counts_errors and term.weight > 0 and (gained & ~among).any():
                erring.setdefault(key, []).append((term, said))
        parts = list(means.values())
        for key, found in erring.items():
            own = means[key]
            new, both = gained & ~own.among, gained | own.among
            faults, counted = map(self._on_menu, sum_on_gained(self.ranked, found, own.among, new))
            if len(means) == 1:
                whole = Mean(np.where(new, faults, own.charges), both, counts_errors=True)
                return Rate((whole,), Mean(counted, both))
            parts.append(Mean(faults, both, counts_errors=True))
        return Rate(tuple(parts))

    def _classes_of(self, rate: Constraint | Term, field: str) -> tuple[Bools, Bools | None]:
        said = None if rate.said is None else self.classes.mask(rate.said, f"{field}.as")
        return self.classes.mask(rate.of, f"{field}.class"), said

    def _on_menu(self, charges: Floats) -> Floats:
        if isinstance(self.menu, ListedMenu):
            return self.menu.translate(self.ranked, charges)
        return charges

    def _matrix(self, matrix: list[list[float]], field: str) -> Rate:
        if not isinstance(self.menu, ListedMenu):
            raise InvalidInput(f"{field}: a matrix needs `options`, to name its rows.", field=field)
        rows, columns = len(self.menu.listed), len(self.classes)
        if len(matrix) != rows or any(len(row) != columns for row in matrix):
            raise InvalidInput(
                f"{field}: give {rows} rows, one for each option, of {columns} numbers, one for "
                "each class in the order of GET /model.",
                field=field,
            )
        return Rate.overall(self.menu.from_matrix(np.array(matrix, np.float64)[:, self._places()]))

    def _places(self) -> Ints:
        """Where each class (N,) stands in a row of a matrix, or a list of priors."""
        classes, names = self.classes, self.stated.class_order
        order = [classes.find(name, "class_order") for name in names or classes.names]
        if sorted(order) != list(range(len(classes))):
            raise InvalidInput(
                f"class_order: name each of the model's {len(classes)} classes once, or leave it "
                "out for the order of GET /model.",
                field="class_order",
            )
        return np.argsort(order)

    def _listed(self, options: list[list[str]]) -> ListedMenu:
        seen: dict[tuple[int, ...], int] = {}
        for index, names in enumerate(options):
            field = f"options.{index}"
            option = tuple(np.flatnonzero(self.classes.mask(names, field)).tolist())
            if seen.setdefault(option, index) != index:
                raise InvalidInput(f"{field} repeats options.{seen[option]}.", field=field)
            if len(option) == len(self.classes) and not self.ranked.rejects:
                raise InvalidInput(
                    f"{field} holds every class, so it is a reject, but `costs.reject` is null.",
                    field=field,
                )
        return ListedMenu(len(self.classes), tuple(seen))


def _named_labels(policy: Policy) -> Iterator[tuple[str, str]]:
    """Every label that the policy singles out with `as`, and the field that does."""
    for index, confusion in enumerate(policy.costs.confusions):
        yield from ((name, f"costs.confusions.{index}.as") for name in listed(confusion.said))
    for index, constraint in enumerate(policy.constraints):
        yield from ((name, f"constraints.{index}.as") for name in listed(constraint.said))
        if constraint.gained and len(own := set(listed(constraint.of))) == 1:
            yield own.pop(), f"constraints.{index}.class"
        for at, term in enumerate(constraint.terms or ()):
            yield from ((name, f"constraints.{index}.terms.{at}.as") for name in listed(term.said))
            if constraint.gained and len(own := set(listed(term.of))) == 1:
                yield own.pop(), f"constraints.{index}.terms.{at}.class"
