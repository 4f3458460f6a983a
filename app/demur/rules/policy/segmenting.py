"""A policy with `per` or `where`, spread out into one limit for each segment."""

from collections.abc import Iterator
from typing import Any, Self

from demur.errors import InvalidInput, TooLarge
from demur.rules.policy.constraint import Constraint
from demur.rules.policy.fields import listed
from demur.rules.policy.policy import Policy
from demur.tables.cells import Names, quote, quote_all
from demur.tables.schema.segments import Segments

MOST_LIMITS = 1_000


class SegmentLimit(Constraint):
    """What the stated constraint at `origin` asks of one segment.

    values   by column, those that it is on, as the model spells them. None for all parts
    unknown  it is on the parts that might have those values, but whose own are not known
    """

    origin: int
    values: dict[str, list[str]] | None = None
    unknown: bool = False

    @property
    def segment(self) -> dict[str, list[str]] | None:
        """As a result shows it. A column has no values where they are unknown."""
        return {name: [] for name in self.values or ()} if self.unknown else self.values


class SpreadPolicy(Policy):
    """The `stated` policy, in which each constraint is a `SegmentLimit`."""

    stated: Policy

    @property
    def limits(self) -> list[SegmentLimit]:
        return [each for each in self.constraints if isinstance(each, SegmentLimit)]

    def with_limit(self, index: int, value: float) -> Self:
        """Raises a constraint's limit in every one of its segments."""
        origin = self.limits[index].origin
        value = max(value, self.limits[index].max)
        places = [place for place, each in enumerate(self.limits) if each.origin == origin]
        raised = self.with_maxima(dict.fromkeys(places, value))
        return raised.model_copy(update={"stated": self.stated.with_limit(origin, value)})


def as_written(policy: Policy) -> Policy:
    return policy.stated if isinstance(policy, SpreadPolicy) else policy


def origin_of(policy: Policy, index: int) -> int:
    """The place, in the policy as it was written, of the constraint at `index`."""
    constraint = policy.constraints[index]
    return constraint.origin if isinstance(constraint, SegmentLimit) else index


def spread_policy(policy: Policy, segments: Segments) -> Policy:
    """The policy itself if it names no segment, or is spread already."""
    if isinstance(policy, SpreadPolicy) or not any(c.per or c.where for c in policy.constraints):
        return policy
    limits: list[SegmentLimit] = []
    for origin in range(len(policy.constraints)):
        limits += _spread(policy, origin, segments)
        if len(limits) > MOST_LIMITS:
            raise TooLarge(
                f"The policy comes to over {MOST_LIMITS:,} limits, counting one for each segment.",
                field="constraints",
            )
    if len({each.name for each in limits}) < len(limits):
        raise InvalidInput(
            "constraints: one has the name that another gets for a segment. Rename it.",
            field="constraints",
        )
    fields: dict[str, Any] = dict(policy) | {"constraints": limits, "stated": policy}
    return SpreadPolicy.model_construct(**fields)


def _spread(policy: Policy, origin: int, segments: Segments) -> Iterator[SegmentLimit]:
    constraint, field = policy.constraints[origin], f"constraints.{origin}"
    name = str(constraint.name)

    def limit(name: str, values: dict[str, list[str]], unknown: bool = False) -> SegmentLimit:
        fields: dict[str, Any] = {"name": name, "values": values or None, "unknown": unknown}
        fields = dict(constraint) | fields
        return SegmentLimit.model_construct(**fields, origin=origin)

    values: dict[str, list[str]] = {}
    for given, texts in (constraint.where or {}).items():
        column = _find_column(given, segments, f"{field}.where")
        values[column] = _find_values(listed(texts), column, segments, f"{field}.where")
    if constraint.per is None:
        yield limit(name, values)
    else:
        column = _find_column(constraint.per, segments, f"{field}.per")
        name = name.removesuffix(f" per {constraint.per}")
        for value in values.setdefault(column, list(segments.values[column])):
            yield limit(f"{name}[{column}={value}]", values | {column: [value]})
    if values and policy.is_running(constraint):
        yield limit(f"{name}[unknown {' or '.join(values)}]", values, unknown=True)


def _find_column(name: str, segments: Segments, field: str) -> str:
    if (column := Names(segments.values).find(name)) is None:
        known = f"It has {quote_all(list(segments.values))}." if segments else "It has none."
        raise InvalidInput(
            f"{field}: {quote(name)} is not a segment column of this model. {known} "
            "`demur fit --segment COLUMN` keeps one.",
            field=field,
        )
    return column


def _find_values(texts: list[str], column: str, segments: Segments, field: str) -> list[str]:
    known, digits = segments.values[column], [segments.digit(column, text) for text in texts]
    if 0 in digits:
        raise InvalidInput(
            f"{field}: the model's table has no part whose {quote(column)} is "
            f"{quote(texts[digits.index(0)])}. It has {quote_all(list(known))}.",
            field=field,
        )
    return [known[digit - 1] for digit in sorted(set(digits))]
