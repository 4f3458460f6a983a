"""The examples that /docs offers under Try it out."""

import pytest

from demur.service.keys import create_key
from tests.inspection import audit_all, inspect, parts
from tests.servers import wait_until


@pytest.mark.slow
@pytest.mark.parametrize("bundle", ["bundle_dir", "mixed_bundle_dir"])
def test_every_example_works_on_the_model_that_is_served(connect, request, bundle):
    client = connect(model=request.getfixturevalue(bundle))
    policy = audit_all(client, 0.2)["policy"]
    if bundle == "bundle_dir":
        inspect(client, parts(600, seed=0))
    statuses = {}
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if "requestBody" in operation:
                named = {
                    each["name"]: each.get("example") for each in operation.get("parameters", ())
                }
                body = operation["requestBody"]["content"]["application/json"]["example"]
                statuses[path] = client.request(method, path.format(**named), json=body).status_code
    failed = {path: status for path, status in statuses.items() if status >= 300}
    expected = {"/shadow/promote": 404}  # There is none.
    if bundle != "bundle_dir":  # It has no audits, and too many features for a map.
        expected |= {"/recalibrate": 409, "/constraints/map": 422}
    assert failed == expected and len(statuses) >= 15
    assert client.get("/constraints").json()["policy"]["constraints"] == policy["constraints"]


def test_a_line_with_keys_tells_a_stranger_nothing_of_its_model(client, database):
    assert '"x1"' in client.get("/openapi.json").text
    create_key(database, "line", "predict")
    wait_until(lambda: client.get("/model").status_code == 401)
    assert '"x1"' not in client.get("/openapi.json").text
