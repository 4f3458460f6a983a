"""What a refusal says of the nearest policy."""

from demur.rules.policy.policy import Policy
from demur.rules.policy.segmenting import as_written
from demur.rules.policy.wording import percent, series
from demur.rules.results.results import Accepted, Refusal, Solution


def without_offer(refusal: Refusal, asked: Policy) -> Refusal:
    fixed = [str(each.name) for each in as_written(asked).constraints if each.fixed]
    which = f"leaves {series(fixed)} fixed" if fixed else "these rows bear out"
    return refusal.adding(f"No nearby policy was found that {which}.")


def with_offer(
    refusal: Refusal, asked: Policy, loosened: Policy, tried: Accepted | Refusal
) -> Refusal:
    """`tried` is what became of `loosened`.

    There is no second try: to loosen until a test passes would be to choose on the certify rows.
    """
    changes = series(
        [
            f"{new.name} to {new.max:g}"
            for old, new in zip(
                as_written(asked).constraints, as_written(loosened).constraints, strict=True
            )
            if new.max != old.max
        ]
    )
    if isinstance(tried, Refusal) or tried.result.doubtful:
        return refusal.adding(
            f"No nearby policy is offered: it was not enough to loosen {changes}."
        )
    review = percent(round(1 - tried.result.shares.label, 3))
    error = percent(round(tried.result.error, 3))
    if isinstance(tried, Solution):
        effect = f"It sends {review} of all rows to review, and answers {error} wrongly."
    else:
        effect = (
            f"It is untested, and may still be refused. By the forecast it sends {review} of all "
            f"rows to review, and answers {error} wrongly."
        )
    return refusal.adding(
        f"`nearest` loosens {changes}. {effect}",
        nearest=tried.policy,
        nearest_tested=isinstance(tried, Solution),
    )
