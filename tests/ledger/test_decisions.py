import math
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pytest

from demur.errors import CursorAhead, StorageUnavailable
from demur.ledger.engine.database import Database
from demur.ledger.log.decisions import Layout, add_decisions, pack_scores
from demur.ledger.log.outcomes import Finding, add_outcomes
from demur.ledger.log.reading import audit_floor, read_decisions
from demur.ledger.log.search import page_back, page_forward
from demur.ledger.schema import KINDS
from demur.shapes import stamp
from tests.ledger.entries import INPUTS, LAYOUT, entry, log_decisions


def entries(count):
    return [entry(ref="é", features=[n]) for n in range(count)]


def ids(documents):
    return [document["id"] for document in documents]


def read(database, numbers, *extras, **more):
    with database.read() as connection:
        return read_decisions(connection, numbers, *extras, **more)


def test_what_is_read_is_what_was_answered(database):
    refs = [None, "", " ", "NULL", '{a,"b"}', "\\", " %s ?\n", "'); --", "🙂"]
    given = [
        entry(KINDS[n % 3], n % 2 == 0, ref=ref, audit_probability=n / 9)
        for n, ref in enumerate(refs)
    ]
    held = {"hold": True, "reason": "retest", "warnings": ["Nul: \0", "Twice."], "retest_of": 2}
    given += [entry(**held, context={"z": "1", "a": ""}), entry(reworked=True, context={})]
    given[-2].retest = True
    logged = log_decisions(database, 0, given)
    assert log_decisions(database, 0, []) == []
    with database.read() as connection:
        assert page_forward(connection, 0, 20).documents == logged
    rows = read(database, range(99), "context")
    assert rows.ref.tolist()[:9] == [ref and ref.strip() for ref in refs]
    assert rows.id[rows.retest].tolist() == rows.id[rows.retest_of == 2].tolist() == [10]
    for name in ("id", "audit", "audit_probability", "hold", "reason", "model", "context"):
        assert getattr(rows, name).tolist() == [each[name] for each in logged]
    assert [KINDS[kind] for kind in rows.kind] == [each["decision"] for each in logged]
    assert [rows.answers[at] for at in rows.answer[:3]] == [("ok",), ("dent", "ok"), ()]
    assert stamp(rows.time(0)) == logged[0]["at"]


def test_a_ref_of_zero_is_not_an_absent_one(database):
    log_decisions(database, 0, [entry(ref="0"), entry(ref=None)])
    assert read(database, range(9)).ref.tolist() == ["0", None]


def test_features_come_back_as_they_were_sent(database):
    values = [1, 1.0, -0.0, 2**64 - 1, 0.1, 5e-324, "1.50", "\\é\0", True, None]
    sent = [{"x": each} for each in values] + [{"x": 1, "lot": {"deep": [1, {}]}, "note": None}]
    log_decisions(database, 0, [entry(features=each) for each in [*sent, [7], [math.nan]]])
    features = read(database, range(99), "features").features.tolist()
    assert repr(features) == repr([*sent, {"x": 7}, {"x": None}])


def test_scores_are_lined_up_by_class_across_models(database):
    other = Layout("n", ["new", "ok"], ["y"], LAYOUT.uncertainties)
    for layout in (LAYOUT, other, LAYOUT):
        log_decisions(database, 0, entries(1), layout)
    rows = read(database, [3, 2, 77], "probabilities", "features")
    assert (rows.classes, rows.model.tolist()) == (("new", "ok", "dent"), ["n", "m"])
    assert rows.probabilities.tolist() == [[0.75, 0.25, 0], [0, 0.75, 0.25]]
    assert rows.features.tolist() == [{"y": 0}, {"x": 0}]
    scores = read(database, [1, 2], "scores", classes=["dent", "ok"]).scores
    assert scores.tolist() == [[*INPUTS[:4], 0.375, 0.625], [*INPUTS[:4], 0, 0.375]]
    same = [*INPUTS[:4], 0.75, 0.25]  # As under the model's own priors. It is stored once.
    [packed] = pack_scores([None, None], np.array([same[4:]]), np.array([same]))
    log_decisions(database, 0, [replace(entry(), scores=packed)])
    assert read(database, [3, 4], "scores").scores.tolist() == [INPUTS, same]
    assert len(packed) == len(entry().scores) - 16
    assert read(database, [], "scores", classes=["ok"]).scores.shape == (0, 5)


def test_the_truth_is_the_latest_outcome_that_was_known_then(database):
    log_decisions(database, 0, entries(3))
    with database.write() as connection:
        found = (3, "ok"), (1, "ok"), (3, "dent")
        add_outcomes(connection, [Finding(id, None, truth, None) for id, truth in found], None)
    rows = read(database, range(1, 4), "truth")
    assert (rows.truth.tolist(), rows.outcome.tolist()) == (["ok", None, "dent"], [2, 0, 3])
    assert read(database, [1, 3], "truth", as_of=1).truth.tolist() == [None, "ok"]


def test_the_floor_of_the_audits_chances_passes_over_retests_and_zeros(database):
    given = [entry(audit_probability=chance) for chance in (0.0, 0.0, 0.5, 0.1, 0.01)]
    given[1].retest = True
    log_decisions(database, 0, given)
    with database.read() as connection:
        assert audit_floor(connection, range(1, 5)) == (0.1, 1)
        assert audit_floor(connection, range(2, 3)) == (1.0, 0)


def test_nothing_is_logged_under_a_revision_that_is_not_active(database):
    assert log_decisions(database, 7, entries(2)) is None
    assert ids(log_decisions(database, 0, entries(1))) == [1]


def test_a_failed_commit_uses_up_no_id(database):
    with pytest.raises(StorageUnavailable):
        log_decisions(database, 0, [*entries(1), entry(None)])
    assert ids(log_decisions(database, 0, entries(1))) == [1]


def test_pages_cover_the_log_in_both_directions(database):
    log_decisions(database, 0, entries(5))
    with database.read() as connection:
        forward = [page_forward(connection, after, 2) for after in (0, 2, 4, 5, None)]
        back = [page_back(connection, before, 2) for before in (None, 4, 2, 1)]
        with pytest.raises(CursorAhead):
            page_forward(connection, 6, 2)
    assert [ids(page.documents) for page in forward] == [[1, 2], [3, 4], [5], [], [1, 2]]
    assert [page.next for page in forward] == [2, 4, 5, 5, 2]
    assert [ids(page.documents) for page in back] == [[5, 4], [3, 2], [1], []]
    assert [page.next for page in back] == [4, 2, 1, 1]


def test_a_poller_misses_nothing_of_several_writers(database, database_url):
    def write(size):
        with closing(Database(database_url)) as own:
            return [d for _ in range(25) for d in log_decisions(own, 0, entries(size))]

    seen, cursor = [], 0
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, size) for size in (1, 2, 3, 4)]
        while True:
            finished = all(writer.done() for writer in writers)
            with database.read() as connection:
                page = page_forward(connection, cursor, 1000)
            seen, cursor = seen + page.documents, page.next
            if finished:
                break
    assert ids(seen) == list(range(1, 251))
    assert seen == sorted((d for each in writers for d in each.result()), key=itemgetter("id"))


def test_a_writer_that_starts_first_and_commits_last_is_not_missed(database, database_url):
    with closing(Database(database_url)) as other, ThreadPoolExecutor(1) as pool:
        with database.write() as slow:
            add_decisions(slow, 0, 0, LAYOUT, entries(1))
            quick = pool.submit(log_decisions, other, 0, entries(1))
            assert not wait([quick], timeout=0.2).done, "It overtook the first writer."
            with other.read() as connection:
                early = page_forward(connection, 0, 10)
        quick.result()
        with other.read() as connection:
            assert ids(early.documents + page_forward(connection, early.next, 10).documents) == [
                1,
                2,
            ]
