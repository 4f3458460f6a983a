"""Which rows test a policy's limits, and which guarantees a model cannot give."""

from demur.errors import InvalidInput
from demur.model.evidence import Evidence
from demur.rules.policy.policy import Policy

_UNAVAILABLE = {
    "cross-validated": (
        "a cross-validated limit needs a model that was fitted with folds, and this one was not. "
        "Fit it again with `demur fit --folds 5`, or set `guarantee` to `certified`."
    ),
    "certified": (
        "this model was fitted with folds on every row, so no row is left to certify on. Set "
        "`guarantee` to `cross-validated`, or fit it again with `--split 75,25` or `--certify`."
    ),
}


def evidence_for(policy: Policy, evidence: Evidence) -> Evidence:
    """The rows that order and test the rules. Raises InvalidInput for a guarantee that has none.

    A certificate is exact only if the certify rows had no part in the order. So beside a certified
    limit, a cross-validated one is tested on the certify rows alone.
    """
    asked = set()
    for index, constraint in enumerate(policy.constraints):
        guarantee = policy.guarantee_of(constraint)
        if policy.is_tested(constraint) and guarantee not in evidence.guarantees:
            field = f"constraints.{index}.guarantee" if constraint.guarantee else "guarantee"
            raise InvalidInput(f"{field}: {_UNAVAILABLE[guarantee]}", field=field)
        asked.add(guarantee)
    on_folds = "cross-validated" in asked and "certified" not in asked
    return evidence.cross_validated if on_folds else evidence
