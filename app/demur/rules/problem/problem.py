"""A policy checked against a model and put into numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demur.arrays import Bools, Floats, Ints
from demur.errors import InvalidInput, TooLarge
from demur.model.evidence import Evidence
from demur.model.scoring.scores import Scores
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.constraint import Constraint, LinearRate, Term
from demur.rules.policy.fields import listed
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import as_written, origin_of, spread_policy
from demur.rules.problem.charges import cost_charges, label_charges, rate_charges
from demur.rules.problem.gained import sum_on_gained, with_gained
from demur.rules.problem.guarantees import evidence_for
from demur.rules.problem.rates import Mean, Rate
from demur.rules.problem.scopes import find_scopes
from demur.rules.rule.cells import Cells
from demur.rules.rule.listed_menu import ListedMenu
from demur.rules.rule.ranked_menu import RankedMenu
from demur.tables.schema.segments import NO_SEGMENTS, Segments

MAX_CHARGES = 20_000_000  # Numbers in all of a policy's charges: 160 MB.
_OF_ERRORS = ("error", "confusion")


@dataclass(frozen=True)
class Problem:
    """`counted` holds the rates `error`, `subset` and `reject`, which every result reports.

    Under limits on segments, `policy` is spread, and there are `cells`.
    """

    policy: Policy
    evidence: Evidence
    menu: RankedMenu | ListedMenu
    cost: Rate
    rates: tuple[Rate, ...]
    counted: dict[LinearRate, Rate]
    priors: Floats | None
    cells: Cells | None = None

    def inside(self, rate: Rate, scores: Scores) -> Bools:
        """(n,) the rows that are in the segments which the rate is on."""
        if rate.scope is None or self.cells is None:
            return np.ones(len(next(iter(scores.posteriors.values()))), bool)
        return rate.scope[self.cells.of(scores)]

    @cached_property
    def names(self) -> list[str]:
        return [constraint.name or "" for constraint in self.policy.constraints]

    @cached_property
    def limits(self) -> Floats:
        return np.array([constraint.max for constraint in self.policy.constraints], np.float64)

    @cached_property
    def tested(self) -> Bools:
        """(K,) the limits that a rule must pass a test of before it is issued."""
        return np.array(list(map(self.policy.is_tested, self.policy.constraints)), bool)

    @cached_property
    def prior_ratio(self) -> Floats:
        shares = self.evidence.class_shares
        return np.ones(len(shares)) if self.priors is None else self.priors / shares

    @property
    def has_gate(self) -> bool:
        return bool(self.policy.novelty and self.menu.rejects)

    @cached_property
    def rejects_uncovered(self) -> bool:
        return self.has_gate and not self.unshown_limits

    @cached_property
    def unshown_limits(self) -> list[str]:
        """The certified limits that could not be shown, were uncovered rows rejected.

        Without flags on the certify rows, a limit is tested as if none were uncovered. That
        test holds all the same where no answer is charged less than a reject.
        """
        if not (self.has_gate and self.evidence.lacks_flags):
            return []
        limits = zip(self.names, self.rates, self.tested, strict=True)
        return [name for name, rate, tested in limits if tested and self.counts_rejects(rate)]

    def counts_rejects(self, rate: Rate) -> bool:
        """Whether the rate can rise when an answer is turned into a reject."""
        if rate.per is not None:
            return True
        classes = np.arange(self.menu.classes)
        rejects = self.menu.choose(self.cost.means[0].charges, np.eye(len(classes)), classes >= 0)
        for mean in rate.means:
            least = -self.menu.extremes(-mean.charges)[1]
            if (self.menu.losses(mean.charges, rejects, classes) > least)[mean.among].any():
                return True
        return False

    @cached_property
    def priced(self) -> Ints | None:
        """Where only some confusions have a price, their places in a matrix of class by label."""
        if not (self.policy.costs.prices_only_confusions and self.menu.rejects):
            return None
        classes = ClassIndex(self.evidence.classes)
        is_priced = np.zeros((len(classes),) * 2, bool)
        for each in self.policy.costs.confusions:
            is_priced[np.ix_(classes.known(listed(each.of)), classes.known(listed(each.said)))] = (
                True
            )
        return np.flatnonzero(is_priced)

    @property
    def likeliest_only(self) -> bool:
        return self.priced is not None or not self.policy.costs.prices_labels

    @cached_property
    def novel_above(self) -> float | None:
        """A new ordinary row is among the k least dense of n + 1 with probability k / (n + 1).

        k is at least 1, so that a row beyond every tune row is always rejected.
        """
        tune = self.evidence.tune
        if not self.has_gate or tune.scores.novelty is None:
            return None
        rows = len(tune.labels)
        return 1 - (max(1, math.floor(self.policy.novelty * (rows + 1))) - 0.5) / rows


def compile_policy(policy: Policy, evidence: Evidence) -> Problem:
    """Raises InvalidInput, with the field, for whatever in the policy does not fit the model."""
    _check_scores(policy, evidence)
    compiler = _Compiler(policy, ClassIndex(evidence.classes), evidence.segments)
    return Problem(
        compiler.policy,
        evidence_for(compiler.stated, evidence),
        compiler.menu,
        compiler.cost(),
        compiler.rates(),
        {name: compiler.overall(name) for name in ("error", "subset", "reject")},
        _priors(policy, compiler.classes),
        compiler.cells,
    )


def compile_rates(
    policy: Policy, classes: Sequence[str], segments: Segments = NO_SEGMENTS
) -> tuple[RankedMenu | ListedMenu, tuple[Rate, ...]]:
    """The menu and each constraint's rate, which take no held-out row of a model."""
    compiler = _Compiler(policy, ClassIndex(classes), segments)
    return compiler.menu, compiler.rates()


class _Compiler:
    def __init__(self, policy: Policy, classes: ClassIndex, segments: Segments) -> None:
        self.stated, self.classes = as_written(policy), classes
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
            self.rate(constraint, f"constraints.{index}")
            for index, constraint in enumerate(self.stated.constraints)
        ]
        return tuple(
            stated[origin_of(self.policy, index)].within(scope)
            for index, scope in enumerate(self.scopes)
        )

    def rate(self, constraint: Constraint, field: str) -> Rate:
        if constraint.matrix is not None:
            return self._matrix(constraint.matrix, f"{field}.matrix")
        gained = self.classes.known(constraint.gained)
        if constraint.terms is not None:
            return self._sum(constraint.terms, gained, f"{field}.terms")
        assert constraint.rate is not None
        among, said = self._classes_of(constraint, field)
        if (gained := gained & ~among).any():
            charged = with_gained(self.ranked, constraint.rate, among, said, gained)
            faults, counted = map(self._on_menu, charged)
            among = among | gained
            return Rate(
                (Mean(faults, among, counts_errors=True),), Mean(counted, among), is_share=True
            )
        if constraint.rate == "label_error":
            wrong = self._on_menu(label_charges(self.ranked, said, only_wrong=True))
            given = self._on_menu(label_charges(self.ranked, said))
            return Rate(
                (Mean(wrong, among, counts_errors=True),), Mean(given, among), is_share=True
            )
        charges = self._on_menu(rate_charges(self.ranked, constraint.rate, said, self.policy.audit))
        mean = Mean(charges, among, constraint.rate in _OF_ERRORS)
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
            errors = term.rate in _OF_ERRORS or bool(earlier and earlier.counts_errors)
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
        return Rate.overall(
            self.menu.from_matrix(
                np.array(matrix, np.float64)[:, _places(self.stated, self.classes)]
            )
        )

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


def _places(policy: Policy, classes: ClassIndex) -> Ints:
    """Where each of the model's classes (N,) stands in a row of a matrix, or a list of priors."""
    order = [classes.find(name, "class_order") for name in policy.class_order or classes.names]
    if sorted(order) != list(range(len(classes))):
        raise InvalidInput(
            f"class_order: name each of the model's {len(classes)} classes once, or leave it out "
            "for the order of GET /model.",
            field="class_order",
        )
    return np.argsort(order)


def _priors(policy: Policy, classes: ClassIndex) -> Floats | None:
    if policy.priors is None:
        return None
    given = policy.priors
    priors = np.zeros(len(classes))
    if isinstance(given, dict):
        priors[[classes.find(name, "priors") for name in given]] = list(given.values())
    elif len(given) == len(classes):
        priors[:] = np.array(given)[_places(policy, classes)]
    if not priors.all():
        raise InvalidInput(
            f"priors: give a share for each of the model's {len(classes)} classes; "
            f"{classes.names[int(priors.argmin())]!r} has none.",
            field="priors",
        )
    return priors / float(priors.sum())


def _check_scores(policy: Policy, evidence: Evidence) -> None:
    scores = evidence.tune.scores
    for field, wanted, known in (
        ("posterior", policy.posterior, list(scores.posteriors)),
        ("criterion", policy.criterion, list(scores.criteria)),
    ):
        if wanted is not None and wanted not in known:
            raise InvalidInput(
                f"{field}: this model cannot give {wanted!r}. "
                f"It has: {', '.join(known) or 'none'}.",
                field=field,
            )
