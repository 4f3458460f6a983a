"""Certificates and shadows against known truth, when parts differ in their chance of an audit.

One line decides its parts once. Each draw then writes other audits into its log. A draw that is
logged as `even` hides the chances, as 0.2.0 did: it shows that these tests can fail.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from demur.demos import three_classes
from demur.ledger.control.shadows import read_shadow
from demur.ledger.head import read_head
from demur.ledger.schema import decisions
from demur.model.bundle.storage import save_bundle
from demur.rules.results.results import Solution
from demur.rules.rule.answers import decide
from demur.rules.solver import solve_policy
from demur.service.models import building
from demur.service.models.line_data import read_line_data
from demur.service.models.recalibration import RecalibrationRequest
from demur.service.models.shadow_report import ShadowQuery, compare_in_child
from demur.service.models.shadows import place_shadow
from demur.settings import Settings
from tests.inspection import audit_all, inspect, parts
from tests.lines import policy

PARTS, LIMIT = 6000, 0.15


def share_fell(rows, seed):
    """Most audits are from before the line went wrong."""
    early, late = parts(rows // 4, seed), parts(rows * 3 // 4, seed + 1, mislabelled=0.25)
    return pd.concat([early, late]), np.repeat([1.0, 0.1], [len(early), len(late)])


def faults_hide(rows, seed):
    """The parts that read high in x2 are often of another class, and are seldom audited."""
    table, noisy = parts(rows, seed), parts(rows, seed, mislabelled=0.4)
    is_high = (table["x2"] > 0).to_numpy()
    return table.mask(np.c_[is_high, is_high, is_high], noisy), np.where(is_high, 0.1, 0.6)


@pytest.fixture
def backend():
    """The statistics are the same on either database."""
    return "sqlite"


@pytest.fixture(scope="module")
def first(shared_fit):
    return shared_fit(three_classes.sample(400, seed=0), keep_rows=True)


@pytest.fixture(scope="module")
def bundle_dir(first, tmp_path_factory):
    save_bundle(first, path := tmp_path_factory.mktemp("chances") / "model")
    return path


@pytest.fixture(params=[share_fell, faults_hide])
def line(request, client, database, database_url, first):
    audit_all(client, LIMIT)
    place_shadow(database, first)
    table, chances = request.param(PARTS, seed=1)
    for start in range(0, PARTS, 1000):
        inspect(client, table[start : start + 1000])
    population, _ = request.param(40_000, seed=5)

    def draw(seed, even=False):
        drawn = np.random.default_rng([seed, 2]).random(PARTS) < chances
        logged = np.full(PARTS, chances.mean()) if even else chances
        rows = [
            {"number": number, "audit": audit, "answered": audit, "audit_probability": chance}
            for number, (audit, chance) in enumerate(
                zip(drawn.tolist(), logged.tolist(), strict=True), 1
            )
        ]
        with database.write() as connection:
            update = decisions.update().where(decisions.c.id == sa.bindparam("number"))
            connection.execute(update, rows)
            connection.execute(
                decisions.update().values(
                    hold=decisions.c.audit | (decisions.c.decision != "label")
                )
            )

    def true_error(model, rule, rows=population):
        answers = decide(rule, model.score(rows[["x1", "x2"]].to_numpy(), rule.criteria))
        labels = rows["label"].map(model.classes.index).to_numpy()
        members = answers.members
        return np.mean(members.any(axis=1) & ~members[np.arange(len(labels)), labels])

    return SimpleNamespace(
        table=table,
        chances=chances,
        draw=draw,
        true_error=true_error,
        settings=Settings(db=database_url),
    )


def certified_errors(line, draws, *, retrain=False, even=False):
    """The true error of each rule that was certified."""
    errors = []
    for seed in range(draws):
        line.draw(seed, even)
        asked = RecalibrationRequest(retrain=retrain)
        model = building.recalibrate(line.settings, 2, asked, policy(LIMIT)).model
        if isinstance(solved := solve_policy(model.evidence, policy(LIMIT)), Solution):
            errors.append(line.true_error(model, solved.rule))
    return np.array(errors)


@pytest.mark.slow
@pytest.mark.parametrize(("retrain", "draws"), [(False, 30), (True, 10)])
def test_a_certificate_holds_for_the_parts(line, retrain, draws, monkeypatch):
    monkeypatch.setattr(building, "NICENESS", 0)
    errors = certified_errors(line, draws, retrain=retrain)
    assert len(errors) > 0.8 * draws and (errors > LIMIT).sum() <= 0.1 * draws
    assert (certified_errors(line, 3, retrain=retrain, even=True) > LIMIT).mean() > 0.5


@pytest.mark.slow
def test_a_shadows_interval_covers_the_truth(line, database, first):
    """The draws share their parts, so the truth is that of those parts."""
    rule = solve_policy(first.evidence, policy(LIMIT, audit=1.0)).rule
    truth = line.true_error(first, rule, line.table)
    with database.read() as connection:
        query = ShadowQuery(read_shadow(connection), read_head(connection), PARTS, None)

    def estimates(draws, even):
        for seed in range(draws):
            line.draw(seed, even)
            yield compare_in_child(line.settings.db, 60, 60, query).error.shadow

    weighted, even = list(estimates(50, False)), list(estimates(3, True))
    covered = np.mean([each.interval[0] <= truth <= each.interval[1] for each in weighted])
    assert covered >= 0.9
    assert np.mean([each.value for each in weighted]) == pytest.approx(truth, abs=0.015)
    assert all(each.interval[1] < truth for each in even)

    line.draw(0)
    with database.read() as connection:  # A refit weights its held-out rows by these.
        rows = read_line_data(connection, first).inspected
    assert (rows.chance == np.where(rows.withheld, 1, line.chances[rows.id - 1])).all()
