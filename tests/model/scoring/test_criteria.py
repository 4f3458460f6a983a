import numpy as np
import pytest
from scipy import special, stats

from demur.model.scoring.criteria import Opinions, beta_disagreement
from demur.model.scoring.scores import CRITERIA

OF_MEMBERS = [name for name in CRITERIA if name != "learned"]


def as_in_the_paper(z):
    """Lorieul's criteria for one row, from its members' binary logits."""
    p = special.expit(z)
    mean, variance = p.mean(), p.var()
    size = mean * (1 - mean) / variance - 1
    zetas = {
        "freq": (z > 0).mean(),
        "normal": stats.norm(z.mean(), z.std()).sf(0),
        "beta": stats.beta(mean * size, (1 - mean) * size).sf(0.5),
    }
    return {
        "prob_mean": abs(mean - 0.5),
        "logit_mean": abs(z.mean()),
        "prob_variance": -variance,
        "logit_variance": -z.var(),
        "mean_kl": -np.mean([stats.entropy([q, 1 - q], [mean, 1 - mean]) for q in p]),
        **{f"disagree_{name}": max(zeta, 1 - zeta) for name, zeta in zetas.items()},
        **{f"fusion_{name}": (1 - zeta) * (1 - mean) + zeta * mean for name, zeta in zetas.items()},
    }


@pytest.mark.parametrize("absent_classes", [0, 2])
def test_two_classes_give_the_papers_values(absent_classes):
    logits = np.random.default_rng(0).normal(size=(7, 12, 2)) * 2
    opinions = Opinions(np.concatenate([np.full((7, 12, absent_classes), -80.0), logits], axis=2))
    expected = [as_in_the_paper(z) for z in (logits[:, :, 1] - logits[:, :, 0]).T]
    for name in OF_MEMBERS:
        assert opinions.criterion(name) == pytest.approx([row[name] for row in expected]), name


def test_many_classes_give_the_duel_of_the_two_leaders_and_the_full_divergence():
    logits = np.random.default_rng(2).normal(size=(7, 12, 5)) * 2
    opinions = Opinions(logits)
    for row, members in enumerate(special.softmax(logits, axis=2).transpose(1, 0, 2)):
        mean = members.mean(axis=0)
        second, first = mean.argsort()[-2:]
        votes = np.bincount(members.argmax(axis=1), minlength=5) / 7
        expected = as_in_the_paper(np.log(members[:, first] / members[:, second])) | {
            "prob_mean": mean[first] - 0.5,
            "mean_kl": -np.mean([stats.entropy(member, mean) for member in members]),
            "disagree_freq": votes.max(),
            "fusion_freq": votes @ mean,
        }
        values = {name: opinions.criterion(name)[row] for name in OF_MEMBERS}
        assert values == pytest.approx(expected)
        assert opinions.plane()[row] == pytest.approx([mean[first], members[:, first].var()])


def test_the_vote_forms_cover_every_class():
    members = np.array([[0.6, 0.3, 0.1], [0.5, 0.2, 0.3], [0.1, 0.7, 0.2], [0.2, 0.2, 0.6]])
    opinions = Opinions(np.log(members)[:, None])
    assert opinions.criterion("prob_mean") == pytest.approx(0.35 - 0.5)
    assert opinions.criterion("disagree_freq") == pytest.approx(0.5)
    assert opinions.criterion("fusion_freq") == pytest.approx(0.5 * 0.35 + 0.25 * 0.35 + 0.25 * 0.3)


def test_class_order_changes_no_criterion():
    logits = np.random.default_rng(1).normal(size=(5, 20, 4))
    first, second = Opinions(logits), Opinions(logits[:, :, [2, 0, 3, 1]])
    for name in OF_MEMBERS:
        assert first.criterion(name) == pytest.approx(second.criterion(name)), name


def test_sure_members_that_disagree_have_model_uncertainty_and_no_ambiguity():
    opinions = Opinions(np.array([[[900.0, 0.0]], [[0.0, 900.0]]]))
    assert opinions.task_ambiguity == pytest.approx(0)
    assert opinions.criterion("mean_kl") == pytest.approx(-np.log(2))
    assert opinions.criterion("disagree_beta") == pytest.approx(0.5)


@pytest.mark.parametrize(("logits", "agreement"), [([900.0, 0, 0], 1), ([0.0, 0], 0.5)])
def test_one_member_gives_finite_criteria(logits, agreement):
    opinions = Opinions(np.array([[logits]]))
    assert all(np.isfinite(opinions.criterion(name)).all() for name in OF_MEMBERS)
    for form in ("freq", "normal", "beta"):
        assert opinions.criterion(f"disagree_{form}") == pytest.approx(agreement)


def test_the_limits_of_the_beta_fit():
    mean = np.array([0, 0.3, 0.5, 0.51, 1])
    assert beta_disagreement(mean, np.zeros(5)) == pytest.approx([0, 0, 0.5, 1, 1])
    assert beta_disagreement(mean, mean * (1 - mean)) == pytest.approx(mean)
