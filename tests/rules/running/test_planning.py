"""What a solve does with running limits."""

import pytest

from demur.errors import InvalidInput
from demur.rules.policy.policy import Policy
from demur.rules.rule.rule import Rule
from demur.rules.solver import forecast_policy, solve_policy

ERROR = {"rate": "error", "max": 0.03}


def solve(model, *constraints, method=solve_policy, **more):
    policy = {"constraints": constraints or [ERROR], "guarantee": "running", "audit": 0.1}
    return method(model.evidence, Policy.model_validate(policy | more))


@pytest.mark.parametrize("method", [solve_policy, forecast_policy])
def test_a_result_states_the_allowance_in_faults_and_in_parts(model, method):
    accepted = solve(model, method=method)
    [stated] = accepted.result.constraints
    assert (stated.guarantee, stated.max, stated.bound) == ("running", 0.03, None)
    assert accepted.policy.constraints[0].max == 0.03 and "3%" in stated.says
    assert stated.allowance == pytest.approx(174, abs=1)
    assert stated.allowance_parts == pytest.approx(10 * stated.allowance / 0.03, abs=1)
    assert accepted.result.warnings == []


def test_the_audit_share_that_a_warning_names_ends_the_warning(model):
    [warning] = solve(model, audit=0.002).result.warnings
    share = float(warning.split("`audit` of ")[1].split()[0])
    assert "swamps" in warning and solve(model, audit=share).result.warnings == []


def test_a_limit_that_no_certificate_could_show_can_run(model):
    limit = {"rate": "confusion", "class": "w1", "as": "w2", "max": 0.001}
    assert solve(model, limit, guarantee="certified").code == "insufficient_data"
    assert solve(model, limit).rule.steering.controls[0].risky.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("constraint", "more", "field"),
    [
        (ERROR, {"audit": 0}, "audit"),
        (ERROR, {"costs": {"reject": None}}, "costs.reject"),
        (ERROR, {"options": [["w1"], ["w2"], ["w3"]]}, "options"),
        (ERROR, {"criterion": "prob_mean"}, "criterion"),
        (ERROR, {"priors": [0.2, 0.3, 0.5]}, "priors"),
        (
            {"terms": [{"rate": "error"}, {"rate": "error", "class": "w1"}], "max": 0.2},
            {},
            "constraints.0.terms",
        ),
    ],
)
def test_what_no_account_could_keep_is_refused_with_the_reason(model, constraint, more, field):
    with pytest.raises(InvalidInput, match="cannot be a running limit") as refused:
        solve(model, constraint, **more)
    assert refused.value.facts["field"] == field


def test_a_stored_rule_keeps_its_controls(model):
    stored = solve(model, ERROR, {"rate": "review", "max": 0.5}).rule.to_dict()
    assert Rule.from_dict(stored).to_dict() == stored
    assert [each["counts_rejects"] for each in stored["steering"]["controls"]] == [False, True]
