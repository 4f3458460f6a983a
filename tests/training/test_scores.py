"""Models that calibrate another model's probabilities."""

import subprocess
import sys

import numpy as np
import pytest

from demur.errors import InvalidInput
from demur.model.bundle.storage import load_bundle
from demur.model.scoring.scores import CRITERIA
from demur.rules.policy.policy import Policy
from demur.rules.rule.answers import decide
from demur.rules.solver import solve_policy
from demur.tables.schema.encoding import encode_table
from demur.training.fitting import FitOptions, fit_model
from demur.training.preparation import prepare_rows
from tests.tables.generated import scored_parts

TABLE, TRUTH = scored_parts()
NAMES = ["ok", "dent", "crack"]


def fit(table, certify=None, **options):
    return fit_model(table, "label", FitOptions(scores=True, **options), certify=certify)


def score(model, table):
    return model.score(encode_table(table, model.schema)[0], CRITERIA)


def distance(model, table, posterior):
    """From the true probabilities, in the mean."""
    return np.abs(score(model, table).posteriors[posterior] - TRUTH[list(model.classes)]).mean(
        axis=None
    )


def rebalanced(table):
    odds = table[NAMES] * [1, 30, 900]
    return table.assign(**odds.div(odds.sum(axis=1), axis=0))


@pytest.mark.parametrize(
    ("table", "within"), [(TABLE, 0.02), (rebalanced(TABLE), 0.02), (TABLE.round(4), 0.025)]
)
def test_calibration_finds_the_true_probabilities(table, within):
    model = fit(table)
    assert distance(model, table, "blend") < within < distance(model, table, "ensemble") / 3


def test_there_is_no_train_part_and_nothing_is_fitted_on_the_certify_rows():
    model, changed = fit(TABLE), TABLE.copy()
    assert model.card["split"] == {"train": 0, "tune": 1050, "certify": 1950}
    certify = prepare_rows(TABLE, "label", FitOptions(scores=True))[1].certify
    changed.loc[certify, NAMES] = [0.2, 0.3, 0.5]
    other = fit(changed)
    different = {name for name in model.files if model.files[name] != other.files[name]}
    assert different == {"certify.safetensors", "manifest.json"}
    split = fit(TABLE[:500], certify=TABLE[500:800]).card["split"]
    assert split == {"train": 0, "tune": 500, "certify": 300}


@pytest.mark.parametrize("decimals", [2, 4])
def test_rounded_scores_are_accepted(decimals):
    table = TABLE.round(decimals)
    assert table[NAMES].sum(axis=1).min() == pytest.approx(1 - 10**-decimals)
    model = fit(table)
    assert model.card["warnings"] == []
    assert (
        model.card["quality"]["blend"]["log_loss"]
        < 0.6
        < model.card["quality"]["ensemble"]["log_loss"]
    )


def test_one_member_gives_no_score_of_disagreement():
    scores = score(fit(TABLE), TABLE[:5])
    assert set(scores.criteria) == {"prob_mean", "logit_mean", "learned"}
    assert scores.novelty is None


def test_members_are_matched_by_name_in_any_order():
    table = scored_parts(600, members=("a", "b"), classes=("x@y", "7"))[0]
    model = fit(table[["7@b", "x@y@a", "label", "7@a", "x@y@b"]].assign(**{"7": 0.5}))
    assert (model.classes, model.card["members"]) == (("7", "x@y"), 2)
    scores = score(model, table)
    assert set(scores.criteria) == set(CRITERIA)
    assert scores.posteriors["ensemble"][:, 0] == pytest.approx((table["7@a"] + table["7@b"]) / 2)
    opposed = model.score([model.schema.encode({"7@a": 1, "x@y@a": 0, "7@b": 0, "x@y@b": 1})[0]])
    assert opposed.task_ambiguity == pytest.approx([0], abs=1e-9)
    assert opposed.criteria["mean_kl"] == pytest.approx([-np.log(2)])


def test_other_columns_are_left_out_but_a_class_with_no_rows_is_kept():
    table = TABLE[TABLE.label != "crack"].rename(columns={"dent": "Dent"})
    model = fit(table.assign(confidence=TABLE[NAMES].max(axis=1), width=3.5, line="a"))
    assert model.classes == ("crack", "dent", "ok")
    assert model.schema.names == ("ok", "Dent", "crack")
    assert "left out: 'confidence', 'width', 'line'" in model.card["warnings"][0]
    assert model.score([[0.01, 0.98, 0.01]]).posteriors["blend"].argmax() == 1


def with_row(*values):
    table = TABLE[:100].copy()
    table.loc[7, NAMES] = values
    return table


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (TABLE.drop(columns="dent"), {}, "named 'dent'"),
        (TABLE.add_prefix("p_").assign(label=TABLE.label), {}, "named 'crack', 'dent', 'ok'"),
        (scored_parts(99, ("a", "b"))[0].drop(columns="ok@b"), {}, "named 'ok@b'"),
        (TABLE.assign(OK=0.5), {}, "'ok' and 'OK'"),
        (with_row(0.5, 0.4, 0.0), {}, "Row 9 .*sum to 0.9"),
        (with_row(2.5, -1.0, 0.1), {}, "Row 9 .*'ok' must be a probability.*softmax"),
        (with_row(np.nan, 0.5, 0.5), {}, "Row 9 .*'ok'.*missing"),
        (TABLE, {"split": (60, 15, 25)}, "35,65"),
        (TABLE, {"members": 4}, "--members"),
        (TABLE, {"deduplicate": True}, "--deduplicate"),
    ],
)
def test_what_is_no_table_of_scores_names_its_fault(table, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        fit(table, **options)


@pytest.mark.slow  # It has to start from cold.
def test_the_command_needs_no_torch(tmp_path):
    TABLE.to_csv(tmp_path / "scores.csv", index=False)
    program = """
import sys
from demur.cli.main import app
app(["fit", "scores.csv", "--target", "label", "--scores", "--out", "m"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert "Rows: 1,050 tune, 1,950 certify." in output
    assert load_bundle(tmp_path / "m").schema.members == ((2, 1, 0),)


@pytest.mark.parametrize("limit", [1.2, 2.0, 3.5])
def test_least_error_under_a_set_size_limit_gives_lac_sets(limit):
    """Sadinle, Lei and Wasserman's sets: the classes above one threshold, or else the top class."""
    model = fit(scored_parts(4000, classes=tuple("abcdefgh"))[0])
    policy = Policy.model_validate(
        {
            "constraints": [{"rate": "set_size", "max": limit}],
            "costs": {"extra_class": 0, "reject": None},
            "max_subset": 8,
            "guarantee": "estimated",
        }
    )
    scores = model.evidence.certify.scores
    ours = decide(solve_policy(model.evidence, policy).rule, scores).members
    posterior = scores.posteriors["blend"]
    top = posterior == posterior.max(axis=1, keepdims=True)
    lac = top | (posterior >= np.sort(posterior[~top])[top.sum() - ours.sum()])
    assert ours.sum(axis=1).mean() == pytest.approx(limit, rel=0.05)
    assert (ours == lac).all(axis=1).mean() > 0.995
