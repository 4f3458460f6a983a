"""A report on an export of decisions, whose audits are its only fair sample."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest

from demur.errors import InvalidInput
from demur.model.evidence import HeldOut
from demur.reports.page import render_report
from demur.reports.sample import score_table
from demur.reports.subject import ShownRows
from demur.reports.summary import summarise
from demur.rules.policy.policy import Policy
from demur.tables.exports.checks import check_audits
from tests.inspection import audit_all, error_of, is_wrong, parts, report, send
from tests.lines import policy
from tests.reports.subjects import Page, bare_model, drawn_rows, under


def words(subject, section):
    return " ".join(Page(render_report(subject)).sections[section].split())


@pytest.fixture
def blank_charts(monkeypatch):
    """For a test of the summary's words. Laying out the charts is most of a page's time."""
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: file.write('<svg viewBox=""/>'))


def log(audit, **columns):
    """An export in which every audit is answered."""
    ids = np.arange(len(audit)) + 1
    kinds, outcomes = np.where(ids % 3, "label", "reject"), np.where(audit, "a", "")
    own = {"id": ids, "revision": 1, "decision": kinds, "audit": audit, "outcome": outcomes}
    return pd.DataFrame(own | columns)


@pytest.fixture
def drifted(client):
    """The decisions of a drifted line. All that were held are answered, but for three audits."""
    audit_all(client, error=0.05, audit=0.2)
    decisions = send(client, parts(900, seed=1, mislabelled=0.3))
    late = [each["id"] for each in decisions if each["audit"]][-3:]
    return report(client, [each for each in decisions if each["hold"] and each["id"] not in late])


def test_the_rates_of_a_drifted_line_are_those_of_its_audits(client, drifted, model):
    audits = [each for each in drifted if each["audit"]]
    assert error_of(drifted) < error_of(audits) - 0.02  # Reviewed rejects would water it down.
    export = client.get("/decisions/export").content
    sample = score_table(model, export, "line.csv")
    assert sample.size == score_table(model, export, "line.csv", "outcome").size == len(audits)
    [warning] = sample.warnings
    assert f"no outcome were left out: 3 of {len(audits) + 3}" in warning
    subject = under(model, policy(0.05), sample)
    [standing] = summarise(subject).standings
    exact = binomtest(sum(map(is_wrong, audits)), len(audits)).proportion_ci()
    assert standing.observed == pytest.approx(error_of(audits))
    assert standing.interval == pytest.approx(tuple(exact))
    sections = Page(render_report(subject)).sections
    summary = " ".join(sections["summary"].split())
    assert "from these audits alone" in sections["head"]
    assert "certified at 95%, but contradicted by these audits" in summary
    assert f"{exact.low:.2%} to {exact.high:.2%}" in summary
    assert f"95% interval: {exact.low:.1%} to {exact.high:.1%}" in summary
    assert f"{len(audits)} audits of line.csv" in sections["calibration"]


def test_an_export_that_is_no_fair_sample_is_refused_or_warned_of(client, drifted, model):
    def scored(query, target=None):
        return score_table(model, client.get(f"/decisions/export?{query}").content, "f", target)

    for kind in ("label", "reject"):
        with pytest.raises(InvalidInput, match="without the filter `decision`"):
            scored(f"decision={kind}")
    for query in ("audit=false", "pending=true", "ref=none"):
        with pytest.raises(
            InvalidInput, match="No audit in this export of decisions has an outcome"
        ):
            scored(query)
    with pytest.raises(InvalidInput, match="--target outcome"):
        scored("", "label")
    assert "was filtered" in scored("answered=true").warnings[0]
    assert scored("audit=true").warnings == scored("").warnings


def test_exports_that_overlap_are_refused():
    export = log(np.arange(50) % 5 == 0)
    with pytest.raises(InvalidInput, match="repeats an `id`"):
        check_audits(pd.concat([export, export[20:]], ignore_index=True), "f")


def test_prefixed_names_and_apostrophes_are_read_as_they_were_sent():
    names = ["hold", "-x"]
    features = {"hold": "true", "features.hold": "0.25", "'-x": "0.75"}
    export = log(np.ones(6, bool), outcome=["hold", "'-x"] * 3, **features)
    seen = []

    class Recorder:
        def __getattr__(self, name):
            return getattr(model, name)

        def score(self, x, criteria, segment):
            seen.append(x)
            return drawn_rows(2, len(x), 0).scores

    model = bare_model(names)
    export.to_csv(saved := io.BytesIO(), index=False)
    sample = score_table(Recorder(), saved.getvalue(), "f")
    assert seen[0].tolist() == [[0.25, 0.75]] * 6
    assert sample.rows.labels.tolist() == [0, 1] * 3


@pytest.mark.parametrize("only_audits", [False, True])
@pytest.mark.parametrize(("rows", "share"), [(40, 1.0), (1500, 0.0), (1500, 0.2)])
def test_a_stretch_with_another_share_of_audits_is_named(rows, share, only_audits):
    shares = np.full(5000, 0.05)
    shares[2000 : 2000 + rows] = share
    export = log(np.random.default_rng(0).random(5000) < shares)
    warnings = check_audits(export[export["audit"]] if only_audits else export, "f")
    assert "share of audits is uneven" in warnings[-1]
    if share == 1:
        ends = re.search(r"100.0% from about id (\d+) to (\d+)", warnings[-1]).groups()
        assert list(map(int, ends)) == pytest.approx([2001, 2040], abs=2)


@pytest.mark.parametrize("share", [0.01, 0.1, 0.9, 1.0])
def test_an_even_share_of_audits_draws_no_warning(share):
    for seed in range(10):
        export = log(np.random.default_rng(seed).random(2000) < share)
        assert check_audits(export, "f") == []


@pytest.mark.parametrize("priors", [None, {"a": 0.4, "b": 0.6}])
def test_any_table_contradicts_a_limit_only_beyond_chance(priors):
    model, rows = bare_model(["a", "b"], rows=2000), drawn_rows(2, 500, seed=5)
    wish = Policy.model_validate({"constraints": [{"rate": "error", "max": 0.1}], "priors": priors})

    def standing(flipped):
        labels = np.where(np.arange(500) < flipped, 1 - rows.labels, rows.labels)
        [only] = summarise(
            replace(subject, table=ShownRows("rows", HeldOut(rows.scores, labels)))
        ).standings
        assert only.interval[0] < only.observed < only.interval[1]
        return only

    subject = under(model, wish)
    assert not next(
        each for each in map(standing, range(0, 200, 4)) if each.is_over
    ).is_contradicted
    assert standing(200).is_contradicted


@pytest.mark.usefixtures("blank_charts")
def test_a_limit_that_the_lines_audits_contradict_is_marked():
    subject = under(bare_model(["a", "b"], rows=2000), policy(0.1))
    assert "ontradicted" not in words(subject, "summary")
    marked = [each.model_copy(update={"contradicted": True}) for each in subject.result.constraints]
    subject = replace(subject, result=subject.result.model_copy(update={"constraints": marked}))
    assert "certified at 95%, but contradicted by the line's audits" in words(subject, "summary")


def test_audits_of_a_new_class_are_faults_in_the_summary(client, model):
    escapes = {"rate": "confusion", "class": "w1", "as": "w2"}
    terms = [escapes, {"rate": "error", "class": "w3"}]
    limits = [{"rate": "error", "max": 0.1}, escapes | {"max": 0.1}, {"terms": terms, "max": 0.2}]
    document = {"constraints": limits, "guarantee": "estimated", "audit": 1}
    client.put("/constraints", json=document).raise_for_status()
    decisions = send(client, parts(200, seed=1))
    burnt = [each | {"truth": "burn"} for each in report(client, decisions)[:50]]
    outcomes = [{"id": each["id"], "class": "burn", "new_class": True} for each in burnt]
    client.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
    sample = score_table(model, client.get("/decisions/export").content, "line.csv")
    subject = under(model, Policy.model_validate(document), sample)
    summary, live = summarise(subject), client.get("/monitor").json()["constraints"]
    assert (
        summary.counts["wrong"] == sum(map(is_wrong, burnt + decisions[50:])) and sample.size == 150
    )
    assert [each.observed for each in summary.standings] == pytest.approx(
        [each["observed"] for each in live]
    )
    text = words(subject, "summary")
    assert "200 audits of line.csv" in text and "the model lacks ('burn'): 50." in text


@pytest.mark.usefixtures("blank_charts")
def test_a_running_limit_shows_its_allowance_and_a_suspended_certificate_is_none():
    constraints = [
        {"rate": "error", "max": 0.1, "guarantee": "running"},
        {"rate": "review", "max": 0.9},
    ]
    wish = Policy.model_validate({"constraints": constraints, "audit": 0.1})
    subject = under(bare_model(["a", "b"], rows=2000), wish)
    running, review = subject.result.constraints
    summary = words(subject, "summary")
    assert f"running at 95%, with an allowance of {running.allowance:.0f} faults" in summary
    assert "Only the service keeps the account" in summary
    assert "certified at 95%" in summary and "test of review is suspended whenever" in summary
    lapsed = review.model_copy(update={"guarantee": "estimated", "suspended": True})
    result = subject.result.model_copy(update={"constraints": [running, lapsed]})
    summary = words(replace(subject, result=result), "summary")
    assert "suspended while" in summary and "certified at" not in summary
