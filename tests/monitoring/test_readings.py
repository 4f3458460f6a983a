"""What a reading cites as evidence."""

import numpy as np
import pytest

from demur.monitoring.readings import RateTest, Summand
from demur.monitoring.sequential import Stream


@pytest.mark.parametrize(("sound_rows", "cites_all"), [(50, True), (2000, False)])
def test_a_contradiction_cites_a_rate_that_is_over_the_limit(sound_rows, cites_all):
    values = np.append(np.ones(100), np.zeros(sound_rows))
    breach = RateTest([Summand(Stream(values, np.arange(len(values))))], 0.3, 0.03).contradiction()
    assert breach.value > 0.3
    assert (breach.rows == len(values)) == cites_all
