"""Each check must fail on a history that breaks its promise."""

from copy import deepcopy

import pytest

from demur.ledger.control.budget import Budget
from tests.faults.checks import CHECKS, breaches
from tests.faults.history import Exchange, History, digest

ERROR = '[[["error", [], [], 1.0]], null]'


def sound_history():
    """One row, then a PUT, then a batch of two. The log is the same, but shares no object."""
    items = [{"ref": ref, "features": {"x": 0.5}} for ref in "abc"]
    log = [
        {
            "id": number,
            "ref": ref,
            "revision": revision,
            "decision": "label",
            "label": "ok",
            "classes": ["ok"],
            "rejected": False,
            "audit": number == 3,
            "probabilities": {"ok": 0.9},
        }
        for number, ref, revision in ((1, "a", 1), (2, "b", 2), (3, "c", 2))
    ]
    revisions = [{"revision": n, "policy": {"note": f"note {n}"}} for n in (1, 2)]
    limits = [{"rate": "error", "max": 0.1}]
    revisions[1]["policy"] |= {"constraints": limits, "guarantee": "running", "audit": 1.0}
    account = {"excess": 0.8, "parts": 2, "audits": 1, "settled": -0.8, "forgiven": 0.0}
    return History(
        outcomes=[{"id": 1, "decision": 3, "class": "crack"}],
        budget=Budget(1, 3, 3, 1, 2, {ERROR: account}),
        predictions=[
            Exchange(items[0], deepcopy(log[0]), 0, 1, 1, repeat=deepcopy(log[0])),
            Exchange({"items": items[1:]}, {"decisions": deepcopy(log[1:])}, 4, 5, 2),
        ],
        puts=[Exchange({"note": "note 2"}, deepcopy(revisions[1]), 2, 3, 1)],
        polls=[[digest(decision) for decision in log]],
        log=log,
        revisions=revisions,
        features={number: {"x": 0.5} for number in (1, 2, 3)},
        replays={n: {"label": "ok", "probabilities": {"ok": 0.900001}} for n in (1, 2, 3)},
    )


DAMAGE = [
    ("nothing_lost", lambda h: h.log.pop()),
    ("nothing_lost", lambda h: h.log[0].update(label="crack")),
    ("nothing_lost", lambda h: h.features[2].update(x=0.6)),
    ("nothing_lost", lambda h: h.revisions.pop()),
    ("no_gap", lambda h: h.log.pop(0)),
    ("no_gap", lambda h: h.log.pop(1)),
    ("no_gap", lambda h: h.revisions[1].update(revision=3)),
    ("no_duplicate", lambda h: h.log.append(h.log[2] | {"id": 4})),
    ("no_duplicate", lambda h: h.revisions.append(h.revisions[1] | {"revision": 3})),
    ("no_duplicate", lambda h: h.predictions[0].repeat.update(id=4)),
    ("no_old_rule", lambda h: h.predictions[1].decisions[0].update(revision=1)),
    ("no_old_rule", lambda h: h.log[2].update(revision=1)),
    ("in_order", lambda h: h.predictions[0].answer.update(id=4)),
    ("in_order", lambda h: h.predictions[1].decisions[1].update(id=5)),
    ("pollers_miss_nothing", lambda h: h.polls[0].pop(1)),
    ("pollers_miss_nothing", lambda h: h.polls[0].pop()),
    ("pollers_miss_nothing", lambda h: h.polls[0].append(h.polls[0][-1])),
    ("replays", lambda h: h.replays.pop(1)),
    ("replays", lambda h: h.replays[2].update(label="crack")),
    ("replays", lambda h: h.replays[3]["probabilities"].update(ok=0.91)),
    ("accounts_add_up", lambda h: h.budget.accounts.clear()),
    ("accounts_add_up", lambda h: h.budget.accounts[ERROR].update(excess=1.8)),
    ("accounts_add_up", lambda h: h.budget.accounts[ERROR].update(settled=0.0)),
    ("accounts_add_up", lambda h: h.outcomes[0].update({"class": "ok"})),
    ("accounts_add_up", lambda h: h.outcomes[0].update(id=2)),
    ("webhook_misses_nothing", lambda h: setattr(h, "events", [])),
    ("no_surprise", lambda h: h.surprises.append("POST /predict got 500")),
]


def test_a_sound_history_passes():
    assert breaches(sound_history()) == {}


def test_a_request_that_overlaps_a_put_may_get_the_old_rule():
    history = sound_history()
    history.predictions[0].sent, history.predictions[0].returned = 2.5, 3.5

    assert breaches(history) == {}


@pytest.mark.parametrize(("check", "damage"), DAMAGE)
def test_damage_is_found_by_its_check(check, damage):
    history = sound_history()
    damage(history)

    assert check in breaches(history)


def test_no_check_goes_untried():
    assert {name for name, _ in DAMAGE} == {check.__name__ for check in CHECKS}
