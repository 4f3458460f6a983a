"""The sentence on a running limit claims no more than the account shows."""

import pytest

from demur.rules.running.account import Account
from demur.rules.running.controller import Setting
from demur.service.budget.report import _word_state


@pytest.mark.parametrize(("found", "opening"), [(40, "Normal: the estimated"), (400, "Over the")])
def test_only_faults_on_record_that_exceed_the_limit_are_said_to(found, opening):
    """Five faults are estimated in 100 settled parts, and more are found in 3,900 in flight."""
    account = Account(parts=100, faults=5, counted=100, sure=100, in_flight=(3900, found, 3900))
    assert _word_state(Setting("error", "error"), account, 0.04, None).startswith(opening)
