"""What is said of a running limit wherever its rule is shown or used away from the service."""

from demur.rules.results.results import ConstraintResult, Result


def word_guarantee(stated: ConstraintResult) -> str:
    """A few words to put after a limit."""
    if stated.allowance is None:
        return stated.guarantee
    return f"running, with an allowance of {stated.allowance:,.0f} faults when it was set"


def offline_notices(result: Result) -> list[str]:
    """Each running limit's allowance, and that no account is kept here. Empty if none runs."""
    notices = []
    for stated in result.constraints:
        if stated.allowance is not None:
            parts = stated.allowance_parts
            share = f", a tenth of what it allows in {parts:,} parts" if parts else ""
            notices.append(
                f"{stated.name} is a running limit, with an allowance of {stated.allowance:,.0f} "
                f"faults{share}. Only the service keeps its account. Outside `demur serve` the "
                "rule stays as it was solved, and this limit is only an estimate."
            )
    return notices
