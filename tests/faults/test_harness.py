"""Short runs with real processes. `python -m benchmarks.faults` makes a long one."""

import pytest

from tests.faults.checks import breaches
from tests.faults.harness import Plan, run

pytestmark = pytest.mark.slow


def test_replicas_on_sqlite_keep_the_promises_through_kills(bundle_dir, tmp_path):
    history = run(Plan(kills=3, decisions=1000), bundle_dir, f"sqlite:///{tmp_path}/demur.db")

    assert breaches(history) == {}
    assert history.kills == 3
    assert {decision["decision"] for decision in history.log} == {"label", "subset", "reject"}
    assert any(exchange.attempts > 1 for exchange in history.predictions)


def test_replicas_on_postgresql_keep_them_through_restarts_too(bundle_dir, cluster):
    history = run(Plan(kills=6, restarts=2, decisions=3000), bundle_dir, cluster.url, cluster)

    assert breaches(history) == {}
    assert (history.kills, history.restarts) == (6, 2)


def test_accounts_add_up_through_kills_prunes_and_corrections(bundle_dir, tmp_path):
    plan = Plan(kills=3, decisions=3000, running=True)
    history = run(plan, bundle_dir, f"sqlite:///{tmp_path}/demur.db")

    assert breaches(history) == {}
    assert history.pruned and history.corrections
    assert any(decision["reason"] == "screening" for decision in history.log)


def test_accounts_add_up_through_restarts_of_postgresql(bundle_dir, cluster):
    plan = Plan(kills=2, restarts=2, decisions=3000, running=True)
    history = run(plan, bundle_dir, cluster.url, cluster)

    assert breaches(history) == {}
    assert any(account["audits"] for account in history.budget.accounts.values())


@pytest.mark.parametrize("planted", ["cursor_in_memory", "late_outcome_lost"])
def test_a_charge_that_is_doubled_or_lost_is_caught(bundle_dir, tmp_path, planted):
    plan = Plan(kills=0, decisions=3000, running=True, planted=planted)

    assert "accounts_add_up" in breaches(run(plan, bundle_dir, f"sqlite:///{tmp_path}/demur.db"))


def test_a_replica_that_keeps_an_old_rule_is_caught(bundle_dir, tmp_path):
    plan = Plan(kills=0, decisions=1000, revisions=8, planted="stale_rule")

    assert "no_old_rule" in breaches(run(plan, bundle_dir, f"sqlite:///{tmp_path}/demur.db"))


def test_keys_that_replicas_do_not_share_are_caught(bundle_dir, tmp_path):
    plan = Plan(kills=0, decisions=2000, revisions=0, planted="keys_in_memory")

    assert "no_duplicate" in breaches(run(plan, bundle_dir, f"sqlite:///{tmp_path}/demur.db"))


def test_an_answer_before_its_commit_is_caught(bundle_dir, cluster):
    # A crash loses a commit more often than not, and the run ends once a client has noticed.
    plan = Plan(kills=0, restarts=15, decisions=0, revisions=0, planted="early_answer")

    assert "nothing_lost" in breaches(run(plan, bundle_dir, cluster.url, cluster))
