"""The manual stays true: its links lead somewhere, its policies solve, and it omits no name."""

import re
from pathlib import Path
from typing import get_args

import pytest

from demur.rules.constraint import Constraint, RateName
from demur.rules.policy import Costs, Policy
from demur.rules.results import Result, Solution
from demur.rules.solver import Solver

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_example_policies_are_accepted_or_offer_one_that_is(mixed_model):
    blocks = FENCED.findall((ROOT / "docs/policies.md").read_text())
    assert blocks
    solver = Solver(mixed_model.evidence)
    for _, text in blocks:
        outcome = solver.solve(Policy.model_validate_json(text), time_limit=120)
        assert isinstance(outcome, Solution) or outcome.nearest, outcome.detail


def test_every_name_in_a_policy_or_its_result_is_documented():
    names = [*get_args(RateName), *Result.model_fields]
    for model in (Policy, Constraint, Costs):
        names += [field.alias or name for name, field in model.model_fields.items()]
    text = (ROOT / "docs/policies.md").read_text()
    assert [name for name in names if not re.search(rf"[`.]{name}[`.\[]", text)] == []
