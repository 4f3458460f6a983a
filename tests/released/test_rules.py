"""The rules, steps and accounts that a release stored mean today what they meant then."""

from contextlib import closing

import pytest

from demur.ledger.control.budget import read_budget
from demur.ledger.control.revisions import list_revisions
from demur.ledger.engine.database import Database
from demur.rules.rule.rule import Rule
from demur.rules.running.account import Column
from demur.service.accounts import load_accounts
from demur.service.budget.reading import EntryReader
from tests.released.releases import every_release, lost, releases_with
from tests.released.test_databases import then, upgrade  # noqa: F401  (They are fixtures.)


@every_release
def test_every_stored_rule_is_read_whole(upgrade, database_url):  # noqa: F811
    upgrade()
    with closing(Database(database_url)) as database, database.read() as connection:
        rules = [each.rule for each in list_revisions(connection, 0, 100)]
    for stored in rules:
        again = Rule.from_dict(stored).to_dict() | {"format": stored["format"]}
        for control in (again["steering"] or {}).get("controls", ()):
            control["is_on_people"] = control["counts_rejects"]
        assert list(lost(stored, again)) == []


@releases_with("folds.zip")  # Running limits came with the same release.
def test_an_account_is_charged_as_it_was_and_comes_back_with_its_limit(upgrade, database_url):  # noqa: F811
    client = upgrade()
    with closing(Database(database_url)) as database, database.read() as connection:
        stored = read_budget(connection)
        [(key, account)] = load_accounts(stored).items()
        found = EntryReader().read(connection, range(1, stored.settled + 1), stored.outcome)
    totals = found[key].table.sum(axis=0)[[Column.PARTS, Column.FAULTS, Column.CHARGE]]
    assert totals == pytest.approx([account.parts, account.faults, account.excess])

    policy = {"constraints": [{"rate": "error", "max": 0.03}], "guarantee": "running", "audit": 1}
    client.put("/constraints", json=policy).raise_for_status()
    [limit] = client.get("/budget").json()["limits"]
    assert (limit["balance"], limit["parts"]) == (account.balance, account.parts)
