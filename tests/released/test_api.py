"""A program that follows the manual of any release keeps working."""

from copy import deepcopy
from functools import reduce

import pytest

from demur.api.app import describe_api
from demur.service.keys import create_key
from tests.released.growth import breaks
from tests.released.manual import shown_by, shown_surface
from tests.released.releases import HERE, RELEASES, every_release, lost, read_json
from tests.released.surface import describe_call, describe_surface

SCHEMAS, GONE = "components|schemas|", object()


def test_the_committed_openapi_file_is_what_the_service_publishes(client, database):
    create_key(database, "reader", "read")  # Without keys, it has examples from the line.
    committed = read_json(HERE.parents[1] / "docs/openapi.json")
    assert committed == client.get("/openapi.json").json(), "Run `make openapi`."


@every_release
def test_the_http_api_only_grows(release):
    """The manual gives the OpenAPI file as its reference, and says that releases only add to it."""
    assert list(breaks(read_json(release / "openapi.json"), describe_api())) == []


@every_release
def test_python_names_flags_and_settings_only_grow(release):
    promised = shown_surface(read_json(release / "surface.json"), shown_by(release))
    assert list(lost(promised, describe_surface())) == []


def test_only_the_members_that_the_manual_shows_are_guarded():
    release = HERE / "0.2.0"
    guarded = shown_surface(read_json(release / "surface.json"), shown_by(release))["python"]
    assert {"constraints", "audit"} <= guarded["Policy"].keys()
    assert {"__init__", "follow"} <= guarded["Client"].keys()
    assert "is_certified" not in guarded["Policy"]


def changed(path, value):
    """The breaks that one edit to the first release's document would make."""
    old = read_json(RELEASES[0] / "openapi.json")
    new = deepcopy(old)
    *steps, last = (int(step) if step.startswith("-") else step for step in path.split("|"))
    parent = reduce(lambda part, step: part[step], steps, new)
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    return list(breaks(old, new))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("paths|/alarms", GONE),
        ("paths|/constraints|put|responses|412", GONE),
        ("paths|/decisions|get|parameters|-1", GONE),
        ("paths|/decisions|get|parameters|-1|required", True),
        ("paths|/predict/batch|post|requestBody|content|text/csv", GONE),
        ("paths|/recalibrate|post|requestBody|required", True),
        (SCHEMAS + "Decision|properties|hold", GONE),
        (SCHEMAS + "Decision|required", ["id"]),
        (SCHEMAS + "Decision|properties|id", {"anyOf": [{"type": "integer"}, {"type": "null"}]}),
        (SCHEMAS + "Decision|properties|probabilities|additionalProperties|type", "string"),
        (SCHEMAS + "Decision|properties|classes|items|type", "integer"),
        (SCHEMAS + "PredictRequest|required", ["features", "ref"]),
        (SCHEMAS + "PredictRequest|properties|ref", {"type": "string"}),
        (SCHEMAS + "PredictRequest|if", {"required": ["ref"]}),
        (SCHEMAS + "Policy|properties|posterior|enum", ["blend"]),
        (SCHEMAS + "Policy|properties|confidence|minimum", 0.9),
        (SCHEMAS + "Policy|properties|confidence|default", 0.9),
        (SCHEMAS + "FrontierRequest|properties|vary|maximum", 9),
    ],
)
def test_a_break_is_noticed(path, value):
    assert changed(path, value)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("paths|/lots", {"get": {"operationId": "list_lots", "responses": {}}}),
        (SCHEMAS + "Decision|properties|lot", {"type": "string"}),
        (SCHEMAS + "Decision|properties|hold|description", "In other words."),
        (SCHEMAS + "PredictRequest|properties|lot", {"type": "string"}),
        (SCHEMAS + "Policy|properties|posterior|enum", ["blend", "ensemble", "mixture", "trees"]),
        (SCHEMAS + "FrontierRequest|properties|values|maxItems", 1000),
    ],
)
def test_growth_is_let_through(path, value):
    assert changed(path, value) == []


@pytest.mark.parametrize(
    ("later", "is_break"),
    [
        (lambda rows, ref=None, lot=None, *, model=None: None, False),
        (lambda rows, lot=None, ref=None, *, model=None: None, True),
        (lambda rows, ref=None, *, model=None, lot: None, True),
        (lambda rows, ref="", *, model=None: None, True),
        (lambda rows, ref=None: None, True),
        (lambda rows=(), ref=None, *, model=None: None, False),
    ],
)
def test_a_signature_may_gain_only_what_no_caller_notices(later, is_break):
    earlier = describe_call(lambda rows, ref=None, *, model=None: None)
    assert bool(list(lost(earlier, describe_call(later)))) == is_break
