"""One judgement of whether a lease is held, and its renewal."""

from datetime import timedelta

import pytest

from demur.ledger.control.learning import read_learning, update_learning
from demur.ledger.times import now
from demur.service.runtime import lease
from demur.service.runtime.lease import TRAINING, Lease, training_lease
from tests.servers import wait_until


def stored(database):
    with database.read() as connection:
        return read_learning(connection)


@pytest.mark.parametrize(("left", "is_held"), [(-1, False), (60, True), (120, True), (180, False)])
def test_it_is_held_until_it_lapses_unless_a_wrong_clock_stamped_it(left, is_held):
    assert Lease(60).is_held(now() + timedelta(seconds=left)) == is_held


def test_only_a_lease_that_is_held_shows_as_training(client, database):
    for holder, left, shown in (("a", 30, 1), ("a", -1, 0), ("a", 3600, 0), (None, 30, 0)):
        with database.write() as connection:
            update_learning(connection, holder=holder, until=now() + timedelta(seconds=left))
        assert f"\ndemur_learning_training {shown}.0\n" in client.get("/metrics").text


def test_its_holder_renews_it_and_leaves_a_later_holder_alone(client, database, monkeypatch):
    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.01)
    with training_lease(database):
        first = stored(database)
        wait_until(lambda: stored(database).until > first.until)
        with database.write() as connection:
            update_learning(connection, **(later := TRAINING.grant()))
    assert (stored(database).holder, stored(database).until) == (later["holder"], later["until"])
