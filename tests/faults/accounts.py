"""Works out the running limits' accounts afresh, from the log and the outcomes that were answered.

It shares no code with the service, and goes one decision at a time.
"""

import math
from collections import defaultdict

LIMITS = (
    {"rate": "error"},
    {"rate": "label_error"},
    {"rate": "confusion", "class": "w1", "as": "w2"},
)
_CLASSES = ("w1", "w2", "w3")


def expected_accounts(history, through):
    """By rate, the `excess`, `parts` and `audits` of the decisions up to this id."""
    outcomes = sorted(history.outcomes, key=lambda each: each["id"])
    truths = {each["decision"]: each["class"] for each in outcomes}
    terms = _terms(history.revisions)
    accounts = defaultdict(lambda: {"excess": 0.0, "parts": 0, "audits": 0})
    for decision in history.log[:through]:
        truth = truths.get(decision["id"])
        for rate, *rest in terms[decision["revision"]]:
            accounts[rate]["excess"] += _charge(decision, truth, rate, *rest)
            accounts[rate]["parts"] += 1
            accounts[rate]["audits"] += decision["audit"] and truth is not None
    return accounts


def _terms(revisions):
    """By revision, each running limit's rate, limit, audit share and stake."""
    stakes, terms = {}, defaultdict(list)
    for revision in revisions:
        policy = revision["policy"]
        for limit in policy["constraints"] if policy.get("guarantee") == "running" else ():
            rate, share = limit["rate"], policy["audit"]
            if stakes.get(rate, math.inf) > 0.6 * share:
                stakes[rate] = 0.3 * share
            terms[revision["revision"]].append((rate, limit["max"], share, stakes[rate]))
    return terms


def _charge(decision, truth, rate, limit, share, stake):
    is_label = decision["decision"] == "label"
    known = -limit * {"error": 1, "label_error": is_label, "confusion": 0}[rate]

    def unknown(truth):
        if rate == "confusion":
            return (truth == "w1") * ((decision["label"] == "w2") - limit)
        can_err = is_label if rate == "label_error" else not decision["rejected"]
        return can_err and truth not in decision["classes"]

    if decision["rejected"]:
        return known + (unknown(truth) if truth else 0)
    if not decision["audit"]:
        return known
    found = unknown(truth) if truth else max(map(unknown, _CLASSES))
    return known - math.log(1 - (1 - math.exp(-stake * found)) / share) / stake
