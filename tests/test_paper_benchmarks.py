"""The quick form of `python -m benchmarks.papers`: every part, small, against what is known."""

import numpy as np
import pytest
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.papers import (
    guarantees,
    jrad,
    jrad_break,
    jrad_problem,
    lorieul,
    lorieul_problem,
    neyman_pearson,
    ranking,
)
from benchmarks.papers.lorieul_problem import BAYES, BAYES_OF_ENSEMBLE, LINES
from demur.demos import three_classes
from demur.model.scoring.scores import CRITERIA
from demur.training.preparation import prepare_rows
from demur.training.sources.networks import Recipe

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def count_pictures(folder):
    """Those that are not blank."""
    return sum(np.ptp(np.asarray(Image.open(path))) > 0 for path in folder.glob("*.png"))


def test_jrads_rates_are_as_worked_out_by_hand():
    members = np.array([[1, 0, 0], [1, 0, 0], [1, 1, 0], [1, 0, 1], [0, 0, 0]], dtype=bool)
    rates = jrad_problem.measure_rates(members, np.eye(3)[[0, 1, 1, 1, 2]])
    assert rates == pytest.approx([(1 + 0.5 + 1 + 1) / 5, 2 / 5, 1 / 5, 0 - 0.5 * 2 / 3])


def test_jrads_table_holds_the_known_optima(tmp_path):
    results = jrad.measure(seeds=2, rows=30_000, limits=(0.03, 0.08))
    known = [optimum["cost"] for optimum in three_classes.parameters()["optima"][1:4:2]]
    assert results.theoretical[:, -1] == pytest.approx(known, abs=0.006)
    gaps = results.test[..., -1] - results.theoretical[:, None, -1]
    assert ((gaps > 0) & (gaps < 0.02)).all()
    jrad.show(results, tmp_path)
    assert count_pictures(tmp_path) == 2


def test_the_break_changes_the_rates_and_not_the_model(model, tmp_path):
    batches = jrad_break.measure(model, each_side=2, rows=2_000)
    before, after = (jrad_break.pooled_rates(batches, revision)[2] for revision in (1, 2))
    assert (before, after) == pytest.approx((0.03, 0.08), abs=0.02)
    assert all(batch.seconds >= 0 for batch in batches if batch.revision == 2)
    assert {batch.model for batch in batches} == {model.id}
    jrad_break.show(batches, tmp_path)
    assert count_pictures(tmp_path) == 1


@pytest.mark.parametrize("line", LINES)
def test_lorieuls_grid_and_samples_agree(line):
    x, labels = line.sample(50_000, np.random.default_rng(0))
    grid = lorieul_problem.GRID[line.population()]
    assert np.mean(x < 0) == pytest.approx(np.mean(grid < 0), abs=0.01)
    assert labels.mean() == pytest.approx(line.eta(grid).mean(), abs=0.01)


def test_no_criterion_beats_the_bayes_rejectors(monkeypatch, tmp_path):
    monkeypatch.setattr(lorieul_problem, "RECIPE", Recipe((8,), 0.05, max_steps=60))
    monkeypatch.setattr(lorieul_problem, "REJECT_COSTS", (0.01, 0.1, 0.3))
    results = lorieul.measure(seeds=2, members=8, sizes=(30, 100))
    for name in CRITERIA:
        assert (results.areas(name) > results.areas(BAYES_OF_ENSEMBLE) - 1e-12).all(), name
    assert (results.areas(BAYES_OF_ENSEMBLE) >= results.areas(BAYES)).all()
    assert not results.areas(BAYES)[0].any()
    lorieul.show(results, tmp_path)
    assert count_pictures(tmp_path) == 6


def test_certification_costs_more_than_hindsight(model, tmp_path, capsys):
    constraints = guarantees.choose_constraints(model.evidence)
    comparisons = [guarantees.compare(model.evidence, each, draws=5) for each in constraints]
    for each in comparisons:
        certified = each.certified.mean(axis=0)
        assert certified[guarantees.ERROR] < each.hindsight[guarantees.ERROR] <= 1
        assert certified[guarantees.COST] > each.hindsight[guarantees.COST]
    guarantees.show({"three": comparisons}, tmp_path)
    assert capsys.readouterr().out.count("| three |") == 2


def test_the_ranking_agrees_with_the_models_card(model, tmp_path, capsys):
    rows, split = prepare_rows(three_classes.sample(3000, seed=0), "label")
    areas = ranking.measure_model(model, rows.x[split.tune], rows.x[split.certify])
    known = {name: each["risk_coverage_area"] for name, each in model.card["quality"].items()}
    assert areas.ensemble["prob_mean"] == pytest.approx(known["ensemble"])
    assert areas.blend[ranking.NO_CRITERION] == pytest.approx(known["blend"])
    assert areas.ensemble["learned"] < areas.ensemble["disagree_freq"]
    ranking.show({"three": areas}, tmp_path)
    assert capsys.readouterr().out.count("| `") == len(CRITERIA)


def test_the_solver_finds_the_neyman_pearson_optimum(capsys):
    errors = neyman_pearson.measure_gaussians(seeds=1, rows=600, population=10_000, members=1)
    [[first, third, second]] = errors["true densities"]
    assert (first, third) == pytest.approx((0.05, 0.01), abs=2e-4)
    assert second == pytest.approx(0.333, abs=0.01)
    neyman_pearson.print_errors("Gaussians", neyman_pearson.GAUSSIAN_LIMITS, errors)
    assert "| certified | refused |" in capsys.readouterr().out
