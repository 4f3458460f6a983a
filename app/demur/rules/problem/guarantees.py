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
_LEARNED = (
    "the line trained this model, and kept no row to test on. POST /recalibrate with this policy "
    'and `"retrain": true` certifies a new one on the audits. Or put a fitted model back.'
)
NO_ROWS = (
    "this model's bundle holds no rows to train on again. Fit it with `demur fit --keep-rows`, "
    "and switch to it with `demur deploy`."
)


def evidence_for(policy: Policy, evidence: Evidence) -> Evidence:
    """The rows that order and test the rules. Raises InvalidInput for a guarantee that has none.

    A certificate is exact only if the certify rows had no part in the order. So beside a certified
    limit, a cross-validated one is tested on the certify rows alone.
    """
    if policy.learn:
        _check_learning(policy, evidence)
    asked = set()
    for index, constraint in enumerate(policy.constraints):
        guarantee = policy.guarantee_of(constraint)
        if policy.is_tested(constraint) and guarantee not in evidence.guarantees:
            field = f"constraints.{index}.guarantee" if constraint.guarantee else "guarantee"
            why = _LEARNED if evidence.is_learned else _UNAVAILABLE[guarantee]
            raise InvalidInput(f"{field}: {why}", field=field)
        asked.add(guarantee)
    on_folds = "cross-validated" in asked and "certified" not in asked
    return evidence.cross_validated if on_folds else evidence


def _check_learning(policy: Policy, evidence: Evidence) -> None:
    if tested := [each for each in policy.constraints if policy.is_tested(each)]:
        why = (
            f"{tested[0].name} is {policy.guarantee_of(tested[0])}, and that test would not hold "
            "for a new model. Set `guarantee` to `running`. Or leave `learn` out, and POST "
            '/recalibrate with `"retrain": true` when it is time.'
        )
    elif not any(map(policy.is_running, policy.constraints)):
        why = "only a running limit guards a model that nobody has tested. Add one."
    elif not evidence.can_learn:
        why = NO_ROWS
    else:
        return
    raise InvalidInput(f"learn: {why}", field="learn")
