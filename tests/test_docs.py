"""The manual stays true: its links lead somewhere, its policies solve, and it omits no name."""

import re
from pathlib import Path
from typing import get_args

import pytest

from demur.api.inference import is_inference
from demur.rules.constraint import Constraint, RateName
from demur.rules.policy import Costs, Policy
from demur.rules.results import Result, Solution
from demur.rules.solver import Solver
from tests.servers import running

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


def examples(name):
    blocks = FENCED.findall((ROOT / "docs" / name).read_text())
    return [text for language, text in blocks if language == "python"]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    notebook, client, errors = examples("python.md")
    names = {}
    exec(notebook + errors, names)
    with running("serve", "models/parts") as server:
        exec(client.replace(":8000", f":{server.port}"), names)
    assert names["logged"]["ref"] == "part-17"


def test_the_inference_example_runs_and_every_route_is_documented(bundle_dir, tmp_path):
    [example], names = examples("inference-protocol.md"), {}
    with running("serve", bundle_dir, "--db", f"sqlite:///{tmp_path}/line.db") as server:
        exec(example.replace(":8000", f":{server.port}"), names)
        names["client"].close()
        paths = server.client.get("/openapi.json").json()["paths"]
    assert names["result"].as_numpy("id").tolist() == [1, 2]
    for path, methods in paths.items():
        page = ROOT / "docs" / ("inference-protocol.md" if is_inference(path) else "http.md")
        for method in methods:
            assert (
                f"`{method.upper()} {path.replace('/versions/{version}', '')}`" in page.read_text()
            )
