"""`POST /predict` in raw ASGI. Routing and parsing would cost more than the decision does."""

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from demur.api.idempotency import idempotency_key_of
from demur.api.multipart import read_prediction
from demur.api.parameters import line_of
from demur.api.problem_details import internal_error, problem_response
from demur.errors import DemurError
from demur.service.predict.requests import single_request

_JSON = (b"content-type", b"application/json")


class PredictShortcut:
    """Answers a prediction that has no query string; all else goes on to FastAPI.

    FastAPI has the same route, which describes it in OpenAPI and serves `?explain=true`.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (
            scope.get("path") != "/predict"
            or scope.get("method") != "POST"
            or scope["query_string"]
        ):
            await self._app(scope, receive, send)
            return
        line = line_of(scope)
        try:
            body = await _read_body(receive)
            document = await read_prediction(scope, body)
            wanted = single_request(
                document, line.settings, idempotency_key=idempotency_key_of(scope, body)
            )
            [decision] = await line.decide(wanted)
        except ClientDisconnect:
            return
        except DemurError as error:
            await problem_response(error)(scope, receive, send)
            return
        except Exception:
            await internal_error()(scope, receive, send)
            raise  # For the server to log.
        headers = [_JSON, (b"content-length", b"%d" % len(decision))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": decision})


async def _read_body(receive: Receive) -> bytes:
    chunks = []
    while (message := await receive())["type"] == "http.request":
        chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(chunks)
    raise ClientDisconnect
