import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from demur.model.bundle.manifest import build_model
from demur.reports import charts, decision_map
from demur.reports.page import render_report
from demur.reports.sample import score_table
from demur.rules.policy.policy import Policy
from demur.tables.schema.features import Feature, Schema
from demur.training.fitting import FitOptions, fit_model
from tests.lines import policy
from tests.reports.subjects import Page, bare_model, drawn_rows, under

NAMES = ("<script>alert(1)</script>", r"$\x$", "きず шов خدش\x0b")
ALWAYS = ["head", "summary", "confusion", "frontier", "limits", "calibration", "posteriors"]


def renamed(model, features):
    evidence = replace(model.evidence, classes=NAMES)
    card = {"target": "<i>", "split": model.card["split"], "warnings": ["<script>"]}
    return build_model(Schema(features), model.scorer, evidence, card)


@pytest.fixture(scope="module")
def html(model):
    odd = renamed(model, (Feature("</svg><script>", "number"), Feature("$y$", "number")))
    limit = {"rate": "error", "class": NAMES[0], "max": 0.1}
    return render_report(under(odd, Policy(constraints=[limit], note="</code><script>")))


def test_every_section_says_what_to_do(html):
    sections = Page(html).sections
    assert set(sections) == {*ALWAYS, "map", "criteria", "ambiguity"}
    assert [name for name, text in sections.items() if "What to do." not in text] == ["head"]
    assert "750 certify rows" in sections["confusion"]
    assert "450 tune rows" in sections["frontier"] and "450 tune rows" in sections["criteria"]


def test_names_stay_text(html):
    page = Page(html)
    assert "script" not in {tag for tag, _ in page.elements}
    for section in ("confusion", "limits", "map"):
        assert all(name.strip() in page.sections[section] for name in NAMES)
    assert "$y$" in page.sections["map"]


def test_the_page_refers_to_nothing_outside_itself(html):
    page = Page(html)
    assert not re.search(r"://|@import", html) and not page.values("src")
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    targets = page.values("href") + re.findall(r"url\((.*?)\)", html)
    assert {each for each in targets if not each.startswith("data:")} <= {f"#{id}" for id in ids}


@pytest.mark.parametrize("classes", [26, 100])
def test_a_model_of_one_posterior_gets_the_sections_that_it_can_give(classes):
    names = [f"kind-{k:03}" for k in range(classes)]
    page = Page(render_report(under(bare_model(names), policy(0.15))))
    assert list(page.sections) == ALWAYS
    assert all(name in page.sections[part] for name in names for part in ("confusion", "limits"))
    assert sum(tag == "td" for tag, _ in page.elements) < 1500


def test_a_dozen_rows_and_no_limits_still_give_a_page():
    subject = under(bare_model("ab", rows=12), Policy(constraints=[], options=[["a"]]))
    sections = Page(render_report(subject)).sections
    assert "nothing here is certified" in sections["summary"]
    assert "No row is given the label b." in sections["confusion"]
    assert "22.10%" in sections["limits"]  # 1 − 0.05^(1/12)


def test_one_subject_gives_one_page():
    subject = under(bare_model("ab", rows=12), Policy(constraints=[]))
    assert render_report(subject) == render_report(subject)


def test_the_map_names_the_values_of_a_category(model):
    odd = renamed(model, (Feature("shift", "category", ("day", "<night>")), Feature("y", "number")))
    table = pd.DataFrame({"shift": ["day", "<night>", ""], "y": "1", "<i>": NAMES[0]})
    subject = under(odd, policy(0.05), score_table(odd, table, "new.csv"))
    plane = decision_map.sample_plane(subject)
    day, still_day, night = plane.regions[:, np.searchsorted(plane.across, [-0.4, 0.4, 0.6])].T
    assert day.tolist() == still_day.tolist() != night.tolist()
    with charts.house_style():
        text = Page(decision_map.draw(subject, plane)).sections["head"]
    assert "day" in text and "<night>" in text


@pytest.mark.parametrize(("members", "more"), [(1, ["criteria"]), (3, ["criteria", "ambiguity"])])
def test_another_models_scores_get_no_map(members, more):
    rows, rng = drawn_rows(2, 300, seed=0), np.random.default_rng(0)
    table = pd.DataFrame({"label": np.array(["ok", "bad"])[rows.labels]})
    for member in range(members):
        ok = (rows.scores.posteriors["blend"][:, 0] + rng.normal(0, 0.05, 300)).clip(0, 1)
        suffix = f"@{member}" if members > 1 else ""
        table[f"ok{suffix}"], table[f"bad{suffix}"] = ok, 1 - ok
    model = fit_model(table, "label", FitOptions(scores=True))
    page = Page(render_report(under(model, policy(0.1), score_table(model, table, "new.csv"))))
    assert list(page.sections) == ALWAYS + more
    assert "mixture" not in page.sections["posteriors"]
