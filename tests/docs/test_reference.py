"""The manual omits no name, and its links lead somewhere."""

import re
from itertools import pairwise
from typing import get_args

import typer

from demur.api.app import describe_api
from demur.api.inference import is_inference
from demur.api.problem_details import STATUSES
from demur.cli.main import app
from demur.rules.policy.constraint import Constraint, RateName
from demur.rules.policy.policy import Costs, Policy
from demur.rules.results.results import Result
from demur.settings import Settings
from tests.docs.pages import DOCS, PAGES, ROOT, Block, blocks, each_page, prose


def read(name):
    return (DOCS / name).read_text()


def links(page):
    """The file and the anchor of each."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path if path else page).resolve(), anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(group, name="demur"):
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        else:
            yield f"{name} {word}", command


@each_page()
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_every_page_is_listed():
    indexes = (ROOT / "README.md", DOCS / "benchmarks/README.md")
    assert set(DOCS.rglob("*.md")) <= {target for page in indexes for target, _ in links(page)}


def test_every_fence_is_of_a_kind_that_the_tests_know():
    kinds = {block.kind for page in PAGES for block in blocks(page)}
    assert kinds == {"", "csv", "sh", "python", "json", "json answer", "text answer"}


@each_page()
def test_an_answer_follows_commands_that_are_run(page):
    for before, block in pairwise([Block("", ""), *blocks(page)]):
        assert not block.kind.endswith("answer") or (before.kind == "sh" and before.runs)


def test_the_modules_that_a_maintainer_is_sent_to_exist():
    text = read("architecture.md") + read("contributing.md") + read("method.md")
    paths = re.findall(r"`([a-z_]+/[a-z_/]+\.py)`", text)
    assert paths
    assert [path for path in paths if not (ROOT / "app/demur" / path).exists()] == []


def test_every_name_in_a_policy_or_its_result_is_documented():
    names = [*get_args(RateName), *Result.model_fields]
    for model in (Policy, Constraint, Costs):
        names += [field.alias or name for name, field in model.model_fields.items()]
    text = read("policies.md")
    assert [name for name in names if not re.search(rf"[`.]{name}[`.\[]", text)] == []


def test_every_setting_is_documented():
    documented = set(re.findall(r"DEMUR_([A-Z_]+)", read("settings.md")))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_every_command_and_option_is_documented():
    synopses = "".join(block.text for block in blocks(DOCS / "cli.md") if not block.kind)
    shared = "--db " + " ".join(re.findall(r"^\| `(--\w+)`", read("tables.md"), re.MULTILINE))
    for name, command in commands(typer.main.get_command(app)):
        synopsis = re.search(rf"^{name}\b.*(\n .*)*", synopses, re.MULTILINE)
        text = read("fitting.md") if name == "demur fit" else f"{synopsis[0]} {shared}"
        text += read("fitting.md") if "the options of demur fit" in text else ""
        documented = set(re.findall(r"--[\w-]+", text))
        for option in command.params:
            flags = {flag for flag in option.opts + option.secondary_opts if flag.startswith("--")}
            assert not flags or flags & documented, f"{name} {flags}"


def test_every_route_and_error_code_is_documented():
    assert [code for code in STATUSES if f"`{code}`" not in read("http.md")] == []
    for path, methods in describe_api()["paths"].items():
        text = read("inference-protocol.md" if is_inference(path) else "http.md")
        for method in methods:
            assert f"`{method.upper()} {path.replace('/versions/{version}', '')}`" in text
