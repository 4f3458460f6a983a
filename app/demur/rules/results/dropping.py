"""The limits that one policy has and the next lacks."""

from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import says, series
from demur.rules.results.results import A, DroppedLimit


def dropped_limits(before: Policy, after: Policy) -> list[DroppedLimit]:
    """A limit stays if its rate does, under whatever name, `max` or guarantee.

    Of two limits on one rate, the one that stays is that of the same name, or else the tighter.
    """
    left = [each.subject for each in after.constraints]
    names = {each.name for each in after.constraints}
    gone = set()
    for each in sorted(before.constraints, key=lambda each: (each.name not in names, each.max)):
        if each.subject in left:
            left.remove(each.subject)
        else:
            gone.add(each.name)
    return [
        DroppedLimit(name=str(each.name), says=says(each, by_lot=False))
        for each in before.constraints
        if each.name in gone
    ]


def with_dropped(accepted: A, before: Policy) -> A:
    """With those that it would drop in its result, in place of any that are there."""
    result, dropped = accepted.result, dropped_limits(before, accepted.policy)
    others = [each for each in result.warnings if each not in word_dropped(result.dropped)]
    return accepted.with_result(dropped=dropped, warnings=[*word_dropped(dropped), *others])


def word_dropped(dropped: list[DroppedLimit]) -> list[str]:
    """One warning, or none."""
    if not dropped:
        return []
    limits = series([f"{each.name} ({each.says.removesuffix('.')})" for each in dropped])
    return [
        f"This drops the limit{'s' * (len(dropped) > 1)} {limits}. A policy replaces the whole of "
        "the one before, so list every limit that is to stay."
    ]
