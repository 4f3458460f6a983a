"""Statements on simulated lines, by the service's own records, and set against the truth."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from scipy.stats import beta

from benchmarks.statement.lines import CLASSES, CRACK, LINES, OK, PARTS, Log
from demur.arrays import Floats
from demur.evaluation.losses import UNKNOWN
from demur.evaluation.sums import DecidedParts
from demur.evaluation.verdicts import Judgement, LimitRecord
from demur.rules.policy.policy import Policy
from demur.rules.problem.limits import Limit, compile_limits

RATES = {
    "error": {"rate": "error"},
    "escapes": {"rate": "confusion", "class": "crack", "as": "ok"},
}
LOOKS = 5
_ANSWERS = np.eye(len(CLASSES) + 1, len(CLASSES), dtype=bool)  # Each label, and a reject.
_ROUNDING = 1e-9


@cache
def limit_of(rate: str, most: float) -> Limit:
    policy = {"constraints": [RATES[rate] | {"max": most}], "guarantee": "estimated"}
    return compile_limits(Policy.model_validate(policy), CLASSES)[0]


def parts_of(log: Log, end: int) -> DecidedParts:
    """What the ledger holds after `end` parts."""
    truths = np.where((log.audited | log.returned) & (log.due <= end), log.truth, UNKNOWN)
    columns = log.answer, truths, log.chance, log.audited, np.ones(PARTS, np.int64)
    return DecidedParts(_ANSWERS, *columns)[np.arange(end)]


def judge(parts: DecidedParts, limits: Floats, rate: str, confidence: float) -> Judgement:
    """`limits` (n,) is each part's `max`."""
    record = LimitRecord()
    for most in dict.fromkeys(limits.tolist()):
        record.add(limit_of(rate, most), parts[limits == most])
    return record.judge(confidence)


def mistakes(log: Log, confidence: float, looks: int = LOOKS) -> set[str]:
    """All that was wrong in any of `looks` statements, which run from the start to later ends."""
    made = set()
    for end in np.linspace(0, PARTS, looks + 1, dtype=int)[1:]:
        parts, limits, cracks = parts_of(log, end), log.limit[:end], log.truth[:end] == CRACK
        truths = {
            "error": (log.wrong[:end], np.ones(end, bool)),
            "escapes": (cracks & (log.answer[:end] == OK), cracks),
        }
        for rate, (faults, counted) in truths.items():
            finding, allowed = judge(parts, limits, rate, confidence), limits @ counted
            sides = _wrong_sides(finding, faults.sum(), counted.sum(), allowed)
            made |= {f"{rate} {side}" for side in sides}
        if _usual_bound(log, end, confidence) < log.wrong[:end].mean():
            made.add("usual")
    return made


def _wrong_sides(
    finding: Judgement, faults: float, counted: float, allowed: float
) -> Iterator[str]:
    """A verdict is wrong only if a bound is, but each is checked."""
    for amount, truth in ((finding.faults, faults), (finding.rate, faults / counted)):
        assert amount.bound is not None and amount.lower is not None
        if truth > amount.bound + _ROUNDING:
            yield "upper"
        if truth < amount.lower - _ROUNDING:
            yield "lower"
    if finding.verdict == ("kept" if faults > allowed + _ROUNDING else "broken"):
        yield "verdict"


def _usual_bound(log: Log, end: int, confidence: float) -> float:
    seen = log.wrong[:end][(log.audited & (log.due <= end))[:end]]
    return clopper_pearson(int(seen.sum()), len(seen), confidence)


def clopper_pearson(faults: int, audits: int, confidence: float) -> float:
    return float(beta.ppf(confidence, faults + 1, audits - faults)) if faults < audits else 1.0


def count_mistakes(line: str, runs: int, confidence: float, looks: int = LOOKS) -> Counter[str]:
    """The runs in which each kind of mistake was made."""
    random = np.random.default_rng(list(LINES).index(line))
    logs = (LINES[line](random) for _ in range(runs))
    return Counter(each for log in logs for each in mistakes(log, confidence, looks))


def estimate_errors(line: str, runs: int) -> Floats:
    """(runs, 2) the estimated error, and the audits' plain mean, each less the true error."""
    random, errors = np.random.default_rng(list(LINES).index(line)), []
    for log in (LINES[line](random) for _ in range(runs)):
        estimate = judge(parts_of(log, PARTS), log.limit, "error", 0.95).rate.estimate
        errors.append(np.array([estimate, log.wrong[log.audited].mean()]) - log.wrong.mean())
    return np.array(errors, np.float64)


def audits_needed(settles: Callable[[int], bool]) -> int:
    """The first count of audits that `settles`, on a grid 2% apart."""
    return next(count for step in range(600) if settles(count := round(10 * 1.02**step)))


def verdict_after(audits: int, error: float, limit: float, share: float, confidence: float) -> str:
    """On a line whose audits find just the expected number of faults."""
    found = round(error * audits)
    counts = np.array([round(audits / share) - audits, audits - found, found])
    truths = np.array([UNKNOWN, OK, CRACK])
    parts = DecidedParts(
        _ANSWERS[:1], np.full(3, OK), truths, np.full(3, share), truths != UNKNOWN, counts
    )
    return judge(parts, np.full(3, limit), "error", confidence).verdict
