"""Holds answers to the OpenAPI document that the service itself publishes."""

import httpx
from jsonschema import Draft202012Validator

import demur

_PUBLISHED = {}  # Every worker has the same document, and takes longer over it than over a test.


def validator(client, method, path, status=None):
    """Of the answer with this status, or else of the request's body."""
    if not _PUBLISHED:
        _PUBLISHED.update(client.get("/openapi.json").json())
    operation = _PUBLISHED["paths"][path][method.lower()]
    part = operation["responses"][str(status)] if status else operation["requestBody"]
    schema = next(iter(part["content"].values()))["schema"]
    return Draft202012Validator({**schema, "components": _PUBLISHED["components"]})


def checked(client, response, status=200, path=None):
    """The body of a response that has this status, and is as documented."""
    assert response.status_code == status, response.text
    request = response.request
    validator(client, request.method, path or request.url.path, status).validate(response.json())
    return response.json()


def assert_problem(response, status, code, field=None):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code)
    assert problem["detail"]
    if field:
        assert problem["field"] == field
    return problem


def client_of(client):
    """demur's own client, whose requests go to this worker."""

    def relay(request):
        sent = {"content": request.read(), "headers": dict(request.headers)}
        response = client.request(request.method, str(request.url), **sent)
        headers = {"content-type": response.headers.get("content-type", "")}
        return httpx.Response(response.status_code, content=response.content, headers=headers)

    return demur.Client(str(client.base_url), transport=httpx.MockTransport(relay))
