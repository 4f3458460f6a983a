"""Constraints in plain words."""

from demur.rules.policy.constraint import Constraint, Term
from demur.rules.policy.fields import listed
from demur.rules.policy.segmenting import SegmentLimit

_PREDICATES = {
    "error": "get a wrong answer",
    "indecision": "get a subset that holds their true class",
    "subset": "get a subset",
    "reject": "are rejected",
    "review": "go to review, as a subset or a reject",
    "workload": "go to a person, audits included",
}


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def either(classes: str | list[str] | None) -> str:
    return series(listed(classes), "or")


def series(words: list[str], joint: str = "and") -> str:
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def some_of(words: list[str], most: int) -> str:
    """A series of the first so many, which says how many more there are."""
    return series(words if len(words) <= most else [*words[:most], f"{len(words) - most} more"])


def says(constraint: Constraint, by_lot: bool) -> str:
    """One sentence, which always names the denominator."""
    limit = constraint.max
    if constraint.matrix is not None:
        words = f"The mean loss under the matrix, over all rows, is at most {limit:g}"
    elif constraint.terms is not None:
        terms = "; ".join(f"{term.weight:g} times {_term(term)}" for term in constraint.terms)
        words = f"This sum is at most {limit:g}: {terms}"
    elif constraint.rate == "set_size":
        words = (
            f"Answers to {_rows(constraint)} hold at most {limit:g} classes on average, "
            "a reject counting as all of them"
        )
    elif constraint.rate == "label_error":
        rows = f"the rows of class {either(constraint.of)}" if constraint.of else "the rows"
        given = f"labelled {either(constraint.said)}" if constraint.said else "that get a label"
        words = f"At most {percent(limit)} of {rows} {given} are labelled wrongly"
    else:
        words = f"At most {percent(limit)} of {_rows(constraint)} {_predicate(constraint)}"
    if gained := either(constraint.gained):
        words += (
            f"; a row of class {gained} counts where it has one of these faults"
            if constraint.terms
            else f", where a row of class {gained} with that fault counts as one of them"
        )
    if among := among_segments(constraint):
        words = f"{among}, {words[0].lower()}{words[1:]}"
    return words + (", with every lot weighing the same." if by_lot else ".")


def among_segments(constraint: Constraint) -> str:
    """Such as "Where press is A", or nothing for a constraint on all parts."""
    where, per = constraint.where or {}, constraint.per
    if isinstance(constraint, SegmentLimit):
        if constraint.unknown:
            return f"Where {either(list(constraint.values or ()))} is not known"
        where, per = {**(constraint.values or {})}, None
    values = series([f"{name} is {either(each)}" for name, each in where.items()])
    if per:
        return f"For each {per}" + (f" where {values}" if values else "")
    return values and f"Where {values}"


def _rows(rate: Constraint | Term) -> str:
    return f"rows of class {either(rate.of)}" if rate.of else "all rows"


def _predicate(rate: Constraint | Term) -> str:
    return _PREDICATES.get(str(rate.rate)) or f"are labelled {either(rate.said)}"


def _term(term: Term) -> str:
    if term.rate == "set_size":
        return f"the mean size of the answers to {_rows(term)}"
    return f"the share of {_rows(term)} that {_predicate(term)}"
