"""The guard alone, before an application that reads a body and then waits to be let go."""

import asyncio
from types import SimpleNamespace

from starlette.responses import Response

from demur.api.app import access_table
from demur.api.guard import Guard
from demur.api.problem_details import problem_response
from demur.errors import DemurError
from demur.settings import Settings


def statuses(requests, *, keys_required=False, **limits):
    """Opens `requests` (path, size) at once, then the first again. Gives (status, was it read)."""
    keys = SimpleNamespace(is_current=lambda: True, required=keys_required)

    async def main():
        release = asyncio.Event()

        async def app(scope, receive, send):
            try:
                await receive()
            except DemurError as error:
                await problem_response(error)(scope, receive, send)
            else:
                await release.wait()
                await Response()(scope, receive, send)

        guard = Guard(app, Settings(no_auth=True, **limits), access_table())

        async def call(path, size):
            read, sent = [], []

            async def receive():
                read.append(size)
                return {"type": "http.request", "body": bytes(size)}

            async def send(message):
                sent.append(message)

            scope = {"type": "http", "method": "POST", "path": path}
            scope["headers"] = [(b"content-length", b"%d" % size)]
            await guard(scope | {"state": {"line": SimpleNamespace(keys=keys)}}, receive, send)
            return sent[0]["status"], bool(read)

        calls = [asyncio.create_task(call(*request)) for request in requests]
        await asyncio.sleep(0)
        release.set()
        return [*await asyncio.gather(*calls), await call(*requests[0])]

    return asyncio.run(main())


def test_a_refused_body_is_never_read():
    assert statuses([("/predict", 101)], max_body_bytes=100) == [(413, False)] * 2
    assert statuses([("/predict", 10)], keys_required=True) == [(401, False)] * 2


def test_open_requests_are_bounded_but_probes_pass():
    requests = [("/predict", 10)] * 3 + [("/healthz", 0)]
    served = (200, True)
    assert statuses(requests, max_open_requests=2) == [served, served, (503, False), served, served]


def test_the_bytes_of_open_bodies_are_bounded_but_one_body_always_fits():
    requests = [("/predict/batch", 60_000), ("/predict/batch", 30_000), ("/predict", 100)]
    answered = [status for status, _ in statuses(requests, max_open_bytes=50_000)]
    assert answered == [200, 503, 200, 200]
