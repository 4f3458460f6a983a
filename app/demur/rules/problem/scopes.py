"""Which cells of a rule each limit of a spread policy is on."""

from dataclasses import replace

import numpy as np

from demur.arrays import Bools
from demur.errors import InvalidInput, TooLarge
from demur.rules.policy.fields import listed
from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import SegmentLimit, SpreadPolicy
from demur.rules.rule.cells import Cells
from demur.tables.schema.segments import Segments

MOST_CELLS = 2_500


def find_scopes(policy: Policy, segments: Segments) -> tuple[Cells | None, list[Bools | None]]:
    """A scope (S,) for each constraint, or None for one that is on all parts."""
    if not isinstance(policy, SpreadPolicy):
        return None, [None] * len(policy.constraints)
    if policy.criterion:
        raise InvalidInput(
            "criterion: it has one threshold for all parts, so it cannot keep a limit with `per` "
            "or `where`. Leave it out.",
            field="criterion",
        )
    for limit in policy.limits if policy.priors is not None else ():
        rates = limit.terms or (limit,)
        if limit.values and any(len(listed(each.of)) != 1 for each in rates):
            raise InvalidInput(
                f"priors: they give the class mix of the whole line, and {limit.name} is on "
                "several classes in one segment. Give it one `class`, or leave `priors` out.",
                field="priors",
            )
    named = {column for each in policy.limits for column in each.values or ()}
    cells = Cells(segments, tuple(column for column in segments.values if column in named))
    if cells.count > MOST_CELLS:
        raise TooLarge(
            f"The segments of these columns make {cells.count:,} combinations, and a rule holds "
            f"{MOST_CELLS:,}. Name fewer columns in `per` and `where`.",
            field="constraints",
        )
    barred = np.zeros(cells.count, bool)
    for limit in policy.limits:
        if limit.values and not policy.is_running(limit):
            barred |= _scope(limit, cells, unknown=True)
    scopes = [
        _scope(each, cells, unknown=each.unknown) if each.values else None for each in policy.limits
    ]
    return replace(cells, barred=tuple(np.flatnonzero(barred).tolist())), scopes


def _scope(limit: SegmentLimit, cells: Cells, *, unknown: bool) -> Bools:
    surely, possibly = np.ones((2, cells.count), bool)
    for column, values in (limit.values or {}).items():
        is_named = np.zeros(len(cells.segments.values[column]) + 1, bool)
        is_named[[cells.segments.digit(column, value) for value in values]] = True
        digits = cells.digits[column]
        surely &= is_named[digits]
        possibly &= is_named[digits] | (digits == 0)
    return np.asarray(possibly & ~surely if unknown else surely)
