"""A report and a fit on an export whose parts had different chances of an audit."""

import numpy as np
import pytest

from benchmarks.statement import exports
from demur.errors import InvalidInput
from demur.reports.page import render_report
from demur.reports.sample import score_table
from demur.reports.subject import Subject
from demur.tables.exports.checks import check_audits
from demur.tables.exports.reading import read_export

HOSTILE = "faults go where the audits are not"


@pytest.fixture(scope="module")
def first():
    return exports.first_model()


@pytest.mark.parametrize("name", exports.LINES)
def test_the_report_and_the_certificate_are_about_the_parts(first, name):
    lines = [exports.simulate(name, seed) for seed in range(2)]
    for line in lines:
        reported = exports.report_on(*first, line)
        assert reported.covers and abs(reported.error) < 0.015
    assert not exports.report_on(*first, exports.hide_chances(lines[0])).covers
    assert exports.certify_on(lines[0]) <= exports.LIMIT


def test_a_certificate_that_counts_each_audit_once_is_caught():
    assert exports.certify_on(exports.hide_chances(exports.simulate(HOSTILE, 0))) > exports.LIMIT


@pytest.mark.slow
@pytest.mark.parametrize("name", exports.LINES)
def test_intervals_and_certificates_hold_as_often_as_stated(first, name):
    lines = [exports.simulate(name, seed) for seed in range(20)]
    errors, covers = np.array([exports.report_on(*first, each) for each in lines]).T
    assert abs(errors.mean()) < 0.004 and covers.sum() >= 17
    assert sum((exports.certify_on(each) or 0) > exports.LIMIT for each in lines) <= 3


def test_the_page_says_which_audits_each_section_uses(first):
    (model, solution), export = first, exports.simulate(HOSTILE, 0).export[:3000]
    rows = score_table(model, export, "line")
    page = render_report(Subject(model, exports.POLICY, solution.rule, solution.result, "", rows))
    assert rows.size < export["audit"].sum() / 2
    assert f"{export['audit'].sum():,} <bdi>audits of line" in page and "weighs each by" in page


def test_chances_that_are_partly_lost_or_filtered_are_not_passed_over():
    export = exports.simulate(HOSTILE, 0).export[:1000]
    whole = read_export(export)
    assert (read_export(export.drop(columns="id")).audited == whole.audited).all()
    assert check_audits(export, "f") == []
    assert "was filtered" in check_audits(export[export["audit"]], "f")[0]
    export = export.assign(audit_probability=export["audit_probability"].mask(export["id"] < 6))
    with pytest.raises(InvalidInput, match="gives none for 5 of its rows"):
        read_export(export)
