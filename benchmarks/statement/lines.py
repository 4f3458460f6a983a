"""Simulated lines whose every fault is known. Each tries to fool a statement in its own way."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from demur.arrays import Bools, Floats, Ints

CLASSES = ("ok", "crack")
OK, CRACK, REJECT = 0, 1, 2
PARTS, AUDIT, LIMIT = 5_000, 0.1, 0.03
_CRACKS, _REJECTS, _QUIET = 0.3, 0.1, 100

Random = np.random.Generator


@dataclass(frozen=True)
class Log:
    """Each column is (PARTS,). An audit is answered once `due` parts have been decided.

    So is a part that is `returned`, though it was not drawn.
    """

    truth: Ints
    answer: Ints
    chance: Floats
    audited: Bools
    due: Floats
    limit: Floats
    returned: Bools | bool = False

    @property
    def wrong(self) -> Bools:
        return np.asarray((self.answer != REJECT) & (self.answer != self.truth))


def _log(random: Random, error: float | Floats, chance: float | Floats = AUDIT) -> Log:
    """`error` is each part's chance of a wrong label. Outcomes come at once."""
    truth = (random.random(PARTS) < _CRACKS).astype(np.int64)
    right = np.where(random.random(PARTS) < _REJECTS, REJECT, truth)
    answer = np.where(random.random(PARTS) < error, 1 - truth, right)
    chances, limits = np.full(PARTS, chance), np.full(PARTS, LIMIT)
    return Log(truth, answer, chances, random.random(PARTS) < chances, np.zeros(PARTS), limits)


def steady(random: Random) -> Log:
    return _log(random, LIMIT)


def always_wrong(random: Random) -> Log:
    return _log(random, 0.9)


def turns_wrong(random: Random) -> Log:
    return _log(random, np.where(np.arange(PARTS) < random.integers(PARTS), 0.01, 1.0))


def hides(random: Random) -> Log:
    """Wrong until an audit finds it so, and then right for a while. It cannot foresee a draw."""
    log, quiet_until = _log(random, 1.0), 0
    answer = log.answer.copy()
    for part, is_audited in enumerate(log.audited.tolist()):
        if part < quiet_until:
            answer[part] = log.truth[part]
        elif is_audited:
            quiet_until = part + _QUIET
    return replace(log, answer=answer)


def stops_when_found(random: Random) -> Log:
    """Every part is an escaped crack until an audit finds one, and none is after that."""
    log = _log(random, 0.0)
    is_early = np.arange(PARTS) <= log.audited.argmax()
    truth, answer = np.where(is_early, CRACK, log.truth), np.where(is_early, OK, log.answer)
    return replace(log, truth=truth, answer=answer)


def lots(random: Random) -> Log:
    """Lots of 200 parts, of which most are clean and a few are very bad."""
    return _log(random, random.beta(0.05, 0.05 / LIMIT - 0.05, PARTS // 200).repeat(200))


def changing_limits(random: Random) -> Log:
    """Every 100 parts have another limit and audit share, and are as bad as that limit allows."""
    limit = random.choice([0.01, 0.03, 0.1], PARTS // 100).repeat(100)
    chance = random.choice([0.02, AUDIT, 0.5, 1.0], PARTS // 100).repeat(100)
    return replace(_log(random, limit, chance), limit=limit)


def late(random: Random) -> Log:
    """A right answer's outcome takes 25 parts, and a wrong one's 1,000."""
    log = _log(random, 2 * LIMIT)
    return replace(log, due=np.arange(PARTS, dtype=float) + np.where(log.wrong, 1000, 25))


def never(random: Random) -> Log:
    """Half of the wrong answers that are drawn never get an outcome."""
    log = _log(random, 2 * LIMIT)
    return replace(log, due=np.where(log.wrong & (random.random(PARTS) < 0.5), np.inf, 0.0))


def returns(random: Random) -> Log:
    """Customers return nine in ten of the wrong answers, and say nothing of the rest."""
    log = _log(random, LIMIT)
    return replace(log, returned=log.wrong & (random.random(PARTS) < 0.9))


def share_falls(random: Random) -> Log:
    """A fifth of the parts are all audited and sound. Then the share falls, and the faults rise."""
    is_early = np.arange(PARTS) < PARTS // 5
    return _log(random, np.where(is_early, 0.01, 0.1), np.where(is_early, 1.0, 0.05))


def audits_seek_faults(random: Random) -> Log:
    """Each part has a chance of its own, from 2% to 50%, which rises with its risk."""
    risk = random.random(PARTS)
    return _log(random, 4 * LIMIT * risk**3, 0.02 * 25**risk)


def faults_avoid_audits(random: Random) -> Log:
    """The same chances, but the faults are where audits are least likely."""
    risk = random.random(PARTS)
    return _log(random, 4 * LIMIT * risk**3, 0.5 / 25**risk)


UNEVEN = {
    "its audit share falls as faults rise": share_falls,
    "audits go where the faults are": audits_seek_faults,
    "faults go where the audits are not": faults_avoid_audits,
}
LINES: dict[str, Callable[[Random], Log]] = {
    "steady, at its limit": steady,
    "nearly always wrong": always_wrong,
    "turns sure and wrong": turns_wrong,
    "hides after each find": hides,
    "stops at its first find": stops_when_found,
    "comes in lots": lots,
    "changes limits every 100 parts": changing_limits,
    "outcomes of faults come late": late,
    "half of those never come": never,
    "customers return most faults": returns,
    **UNEVEN,
}
