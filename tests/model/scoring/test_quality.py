from itertools import permutations

import numpy as np
import pytest

from demur.model.scoring.quality import risk_coverage_area


def test_the_order_of_tied_rows_cannot_change_the_area():
    for wrong in permutations([True, True, False, False]):
        assert risk_coverage_area(np.ones(4), np.array(wrong)) == 0.5


def test_the_area_is_the_mean_risk_over_coverages():
    area = risk_coverage_area(np.array([0.1, 0.9, 0.5]), np.array([False, False, True]))
    assert area == pytest.approx((0 + 1 / 2 + 1 / 3) / 3)
