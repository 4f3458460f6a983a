import time

import pytest

from demur.ledger.clock import HOLD_SECONDS, Clock

SECOND = 10**9
YEAR = 365 * 86_400 * SECOND


@pytest.fixture
def read(monkeypatch):
    """The seconds that a clock tells, so long after its start and with the system's so far off."""
    state = {"ticks": 0, "off": 0}
    monkeypatch.setattr("demur.ledger.clock.time", type(time)("time"))
    monkeypatch.setattr(
        "demur.ledger.clock.time.time_ns", lambda: sum(state.values()), raising=False
    )
    clock = Clock(lambda: state["ticks"])

    def read(seconds, off=0):
        state.update(ticks=seconds * SECOND, off=off)
        return clock.nanoseconds() // SECOND

    return read


@pytest.mark.parametrize("off", [YEAR, -YEAR])
def test_a_short_jump_changes_nothing(read, caplog, off):
    assert [read(1), read(2, off), read(20, off), read(21)] == [1, 2, 20, 21]
    assert caplog.messages == ["clock jumped", "clock recovered"]


def test_a_change_that_lasts_is_followed(read):
    assert read(1, 3600 * SECOND) == 1
    assert read(HOLD_SECONDS + 1, 3600 * SECOND) == HOLD_SECONDS + 3601


def test_a_small_correction_is_followed_at_once(read):
    assert read(1, 5 * SECOND) == 6
