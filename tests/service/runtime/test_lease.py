"""One judgement of whether a lease is held."""

from datetime import timedelta

import pytest

from demur.ledger.times import now
from demur.service.runtime.lease import Lease


@pytest.mark.parametrize(("left", "is_held"), [(-1, False), (60, True), (120, True), (180, False)])
def test_it_is_held_until_it_lapses_unless_a_wrong_clock_stamped_it(left, is_held):
    assert Lease(60).is_held(now() + timedelta(seconds=left)) == is_held
