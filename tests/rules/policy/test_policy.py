import pytest
from pydantic import ValidationError

from demur.errors import InvalidInput
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import says
from tests.rules.worlds import limit, policy_of


def test_names_are_built_from_the_fields_and_stay_unique():
    terms = [{"rate": "error", "class": 1}, {"rate": "error", "class": "2", "weight": -0.5}]
    policy = policy_of(
        limit("error", 0.1),
        limit("error", 0.2),
        limit("error", 0.1, 7),
        limit("confusion", 0.1, ["a", "b"], "ok"),
        {"terms": terms, "max": 0},
    )
    assert [each.name for each in policy.constraints] == [
        "error",
        "error#2",
        "error[7]",
        "confusion[a,b as ok]",
        "error[1] - 0.5*error[2]",
    ]
    assert Policy.model_validate(policy.model_dump(mode="json")) == policy


@pytest.mark.parametrize(
    ("constraint", "fields", "field", "hint"),
    [
        ({"rate": "error", "max": 5}, {}, "constraints.0.max", "write 0.05"),
        ({"rate": "error", "max": True}, {}, "constraints.0.max", "number"),
        ({"rate": "error", "max": float("nan")}, {}, "constraints.0.max", "finite"),
        ({"rate": "set_size", "max": 0.5}, {}, "constraints.0.max", "at least one class"),
        ({"rate": "error", "max": 0.1, "maxx": 1}, {}, "constraints.0.maxx", "Extra"),
        ({"rate": "confusion", "class": "a", "max": 0.1}, {}, "constraints.0.as", "needs both"),
        ({"rate": "error", "as": "a", "max": 0.1}, {}, "constraints.0.as", "only `confusion`"),
        ({"rate": "error", "class": [], "max": 0.1}, {}, "constraints.0.class", "at least one"),
        ({"max": 0.1}, {}, "constraints.0", "exactly one"),
        ({"terms": [{"rate": "label_error"}], "max": 0}, {}, "constraints.0.terms.0.rate", "be"),
        (limit("error", 0.1), {"priors": {"a": 99, "b": 1}}, "priors.a", "less than"),
        (limit("error", 0.1), {"priors": [0.5, 0.2]}, "priors", "sum to 1"),
        (limit("error", 0.1), {"note": "a\0"}, "note", "null character"),
        (
            limit("error", 0.1),
            {"criterion": "learned", "costs": {"reject": None}},
            "criterion",
            "reject",
        ),
    ],
)
def test_a_mistake_is_refused_at_its_field(constraint, fields, field, hint):
    with pytest.raises(ValidationError) as refused:
        policy_of(constraint, **fields)
    error = refused.value.errors()[0]
    assert ".".join(map(str, error["loc"])) == field
    assert hint in error["msg"]


def test_two_constraints_cannot_share_a_name():
    with pytest.raises(ValidationError, match="named 'a'"):
        policy_of(limit("error", 0.1, name="a"), limit("review", 0.1, name="a"))


def test_a_changed_limit_is_checked():
    policy = policy_of(limit("error", 0.1))
    assert policy.with_limit(0, 0.2).constraints[0].max == 0.2
    with pytest.raises(InvalidInput, match="share from 0 to 1"):
        policy.with_limit(0, 5)


@pytest.mark.parametrize(
    ("constraint", "words"),
    [
        (limit("error", 0.05), "At most 5% of all rows get a wrong answer."),
        (
            limit("confusion", 0.001, ["crack", "dent"], "ok"),
            "At most 0.1% of rows of class crack or dent are labelled ok.",
        ),
    ],
)
def test_a_constraint_says_its_denominator(constraint, words):
    assert says(policy_of(constraint).constraints[0], by_lot=False) == words
