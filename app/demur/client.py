"""A client of the service, which retries safely and can follow the log."""

import base64
import json
import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, NotRequired, Self, TypedDict
from urllib.parse import quote
from uuid import uuid4

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_random_exponential

from demur.errors import (
    CursorAhead,
    DemurError,
    InvalidInput,
    Overloaded,
    StorageUnavailable,
    Unreachable,
    error_of,
)
from demur.outbound import http_options

Json = dict[str, Any]
Context = Mapping[str, Any]
Image = Path | str | bytes
Features = Mapping[str, Any] | Sequence[Any]
Time = datetime | date | str

_PASSING = (Unreachable, Overloaded, StorageUnavailable)
_PAGE, _POLL_SECONDS = 1000, 30
# The seconds that the service may take over its slow work, with some waiting for its turn.
_SOLVING, _COUNTING, _TRAINING = 120, 600, 4500


class Decision(TypedDict):
    """Ship a part only if `label` is the good class and `hold` is false."""

    id: int
    ref: str | None
    context: NotRequired[dict[str, str] | None]
    at: str
    revision: int
    step: NotRequired[int]
    model: str
    decision: Literal["label", "subset", "reject"]
    label: str | None
    classes: list[str]
    rejected: bool
    reason: (
        Literal["uncertain", "novel", "screening", "no_policy", "stuck", "retest", "old_rule"]
        | None
    )
    audit: bool
    audit_probability: NotRequired[float]
    hold: bool
    warnings: list[str]
    probabilities: dict[str, float]
    uncertainty: dict[str, float | None]
    reworked: NotRequired[bool]
    retest_of: NotRequired[int]


class Client:
    """Every write carries an Idempotency-Key, so a retry can never store anything twice.

    timeout        seconds for one attempt, beyond any that a call waits or a slow route may take
    retry_seconds  for how long to try again after a time-out, a lost connection or a 5xx
    http           further arguments for `httpx.Client`, such as `verify`

    A refusal is raised as a `DemurError` with the problem's `code`, `detail` and other `facts`.
    One client may be shared between threads.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout: float = 30.0,
        retry_seconds: float = 30.0,
        **http: Any,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise InvalidInput(f"The URL must start with http:// or https://, not {url!r}.")
        key = key and key.strip()
        if key and not (key.isascii() and key.isprintable()):
            raise InvalidInput("The key has characters that no API key has.")
        self._http = httpx.Client(base_url=url, timeout=timeout, **(http_options(url) | http))
        if key:
            self._http.headers["Authorization"] = f"Bearer {key}"
        self._retry_seconds = retry_seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def predict(
        self,
        features: Features | None = None,
        ref: str | int | None = None,
        *,
        model: str | None = None,
        context: Context | None = None,
        image: Image | None = None,
        reworked: bool = False,
    ) -> Decision:
        """None or NaN is a missing value. With `model`, fail unless that model is active.

        `image` is the path of a picture, or its bytes. A `reworked` part is decided afresh.
        """
        decision: Decision = self.request(
            "POST", "/predict", _item(features, ref, model, context, image, reworked)
        )
        return decision

    def predict_batch(
        self,
        rows: Any = None,
        refs: Iterable[str | int | None] | None = None,
        *,
        model: str | None = None,
        context: Any = None,
        images: Iterable[Image | None] | None = None,
        reworked: bool = False,
    ) -> list[Decision]:
        """`rows` is a DataFrame, an array, or the features of each row. All or none are decided.

        `context` is one mapping for all of them, or a DataFrame or list with one for each.
        """
        images = None if images is None else list(images)
        rows = [None] * len(images or ()) if rows is None else _widened(rows)
        rows = _records(rows)
        if context is None or isinstance(context, Mapping):
            context = [context] * len(rows)
        sent = zip(
            rows,
            _for_each(rows, refs, "refs", field="refs"),
            _for_each(rows, _records(context), "contexts", field="context"),
            _for_each(rows, images, "images", field="images"),
            strict=True,
        )
        items = [_item(row, ref, model, own, image, reworked) for row, ref, own, image in sent]
        return list(self.request("POST", "/predict/batch", {"items": items})["decisions"])

    def image(self, decision: int) -> bytes:
        """A decision's picture, as it was sent."""
        return bytes(self.request("GET", f"/decisions/{decision}/image"))

    def constraints(self) -> Json:
        """The active revision."""
        return dict(self.request("GET", "/constraints"))

    def put_constraints(self, policy: Any, *, if_revision: int | None = None) -> Json:
        """The new revision. With `if_revision`, fail if another has replaced that one."""
        return self._revise("PUT", "/constraints", policy, if_revision)

    def preview(self, policy: Any, *, certify: bool = True) -> Json:
        """What `put_constraints` would give; without `certify`, a forecast from the tune rows."""
        params = {"certify": certify}
        return dict(
            self.request("POST", "/constraints/preview", policy, params=params, wait=_SOLVING)
        )

    def record_outcomes(
        self,
        classes: Mapping[int, Any],
        *,
        by: str | None = None,
        note: str | None = None,
        new_class: bool = False,
        if_outcomes: Mapping[int, int | None] | None = None,
        recheck: bool = False,
    ) -> list[Json]:
        """`classes` holds the true class for each of some decisions' ids.

        With `new_class`, any of them may be one that the model lacks. `note` goes with each.
        `if_outcomes` holds, by decision, the outcome that the sender saw there, or None for none.
        """
        common = {"by": by, "note": note or None, "new_class": new_class, "recheck": recheck}
        outcomes: list[Json] = [{"id": id, "class": name, **common} for id, name in classes.items()]
        for outcome in outcomes:
            if if_outcomes and outcome["id"] in if_outcomes:
                outcome["if_outcome"] = if_outcomes[outcome["id"]]
        return list(self.request("POST", "/outcomes", {"outcomes": outcomes})["outcomes"])

    def claim(self, by: str | None = None, limit: int = 1) -> list[Json]:
        """Held parts that nobody else has, for a while. Call it again to keep them."""
        return list(self.request("POST", "/reviews/claim", {"by": by, "limit": limit})["decisions"])

    def review_queue(self) -> Json:
        return dict(self.request("GET", "/reviews"))

    def agreement(self) -> Json:
        """How well the inspectors agree, on the parts that two of them saw."""
        return dict(self.request("GET", "/reviews/agreement"))

    def new_classes(self) -> list[Json]:
        """The classes that inspectors have found and a model lacked, with their counts."""
        return list(self.request("GET", "/outcomes/new-classes")["new_classes"])

    def monitor(self, context: Context | None = None) -> Json:
        return dict(self.request("GET", "/monitor", params={"context": context}))

    def learning(self) -> Json:
        """When the next refit is due, and what became of the last."""
        return dict(self.request("GET", "/learning"))

    def recalibrate(self, *, if_revision: int | None = None, **options: Any) -> Json:
        """`options` are the body of `POST /recalibrate`. It waits as long as training may take."""
        return self._revise("POST", "/recalibrate", options, if_revision, _TRAINING)

    def budget(self, wait: float = 0) -> Json:
        """The running limits' accounts. `wait` seconds at most, until all so far is acted on."""
        return dict(self.request("GET", "/budget", params={"wait": wait}))

    def statement(
        self, since: Time | None = None, until: Time | None = None, context: Context | None = None
    ) -> Json:
        """What the audits prove about each limit in a period. With no times, in the whole log."""
        params = {"since": since, "until": until, "context": context}
        return dict(self.request("GET", "/statement", params=params, wait=_COUNTING))

    def statement_page(
        self, since: Time | None = None, until: Time | None = None, context: Context | None = None
    ) -> str:
        """The same as one HTML page that needs nothing else."""
        params = {"since": since, "until": until, "context": context, "format": "html"}
        return str(self.request("GET", "/statement", params=params, wait=_COUNTING))

    def model(self) -> Json:
        return dict(self.request("GET", "/model"))

    def shadow(self, since: datetime | str | None = None, *, limit: int = 100) -> Json:
        """The shadow beside the active model, with up to `limit` disagreements."""
        params = {"since": since, "limit": limit}
        return dict(self.request("GET", "/shadow", params=params, wait=_COUNTING))

    def promote_shadow(
        self,
        model: str | None = None,
        *,
        if_revision: int | None = None,
        note: str | None = None,
        force: bool = False,
    ) -> Json:
        """The new revision. With `model`, fail if another shadow has replaced that one."""
        body = {"model": model, "note": note, "force": force}
        return self._revise("POST", "/shadow/promote", body, if_revision)

    def remove_shadow(self, model: str | None = None) -> None:
        """With `model`, fail if another shadow has replaced that one."""
        self.request("DELETE", "/shadow", params={"model": model})

    def restore_model(
        self,
        model: str,
        *,
        learn: bool | None = None,
        note: str | None = None,
        force: bool = False,
        if_revision: int | None = None,
    ) -> Json:
        """Put an earlier model back, by its id. With `learn=False`, no refit replaces it."""
        body = {"learn": learn, "note": note, "force": force}
        return self._revise("POST", f"/models/{quote(model, safe='')}/restore", body, if_revision)

    def decisions(self, after: int | None = None, **filters: Any) -> Iterator[Decision]:
        """The log up to its present end. The filters are those of `GET /decisions`."""
        if paging := sorted(filters.keys() & {"limit", "order", "wait"}):
            raise InvalidInput(f"The client does the paging, so it takes no `{paging[0]}`.")
        end = self._last_id()
        return takewhile(lambda each: each["id"] <= end, self._pages(after, filters, end))

    def follow(
        self, after: int | Literal["latest"] | None = None, **filters: Any
    ) -> Iterator[Decision]:
        """Each decision once and in order, without end. It sits out any outage after its start."""
        if after == "latest":  # Now, and not when the first decision is asked for.
            after = self._last_id()
        return self._pages(after, filters, end=None)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        wait: float = 0,
    ) -> Any:
        """The JSON answer of any route. An `Idempotency-Key` among the headers replaces ours.

        Each answer may take `wait` seconds longer than the client's `timeout`, and as long again
        as the query's own `wait`.
        """
        sent = httpx.Headers({} if method.upper() == "GET" else {"Idempotency-Key": str(uuid4())})
        sent.update(headers or {})
        content = None if body is None else json.dumps(body, default=_plain)
        if content:
            sent["Content-Type"] = "application/json"
        request = self._http.build_request(
            method, path, content=content, params=_query(params or {}), headers=sent
        )
        return self._send(request, self._retry_seconds, wait)

    def _revise(
        self, method: str, path: str, body: Any, if_revision: int | None, wait: float = _SOLVING
    ) -> Json:
        headers = {} if if_revision is None else {"If-Match": f'"{if_revision}"'}
        return dict(self.request(method, path, body, headers=headers, wait=wait))

    def _last_id(self) -> int:
        return int(self.request("GET", "/decisions", params={"after": "latest"})["next"])

    def _pages(self, after: Any, filters: Json, end: int | None) -> Iterator[Decision]:
        ledger, wait = None, _POLL_SECONDS if end is None else 0
        while True:
            # The first page never waits, so that it shows the service to be there.
            params = {**filters, "after": after, "limit": _PAGE, "wait": wait if ledger else 0}
            request = self._http.build_request("GET", "/decisions", params=_query(params))
            page = self._send(request, math.inf if wait and ledger else self._retry_seconds)
            if ledger not in (None, page["ledger"]):
                raise CursorAhead("The service has another database now, whose ids start again.")
            for notice in page.get("notices", ()):
                warnings.warn(notice, stacklevel=2)
            yield from page["decisions"]
            if end is not None and page["next"] >= end:
                return
            after, ledger = page["next"], page["ledger"]

    def _send(self, request: httpx.Request, seconds: float, wait: float = 0) -> Any:
        """The time to retry in counts from the first failure, which may itself take longer."""
        with suppress(ValueError):  # The service says what is wrong with it.
            wait += min(max(0.0, float(request.url.params.get("wait", 0))), _TRAINING)
        if (timeout := request.extensions["timeout"])["read"] is not None:
            timeout["read"] += wait  # A service that is not there is still found out in time.
        failures: list[float] = []

        def is_over(state: RetryCallState) -> bool:
            failures.append(state.seconds_since_start or 0)
            return failures[-1] - failures[0] >= seconds

        retrying = Retrying(
            retry=retry_if_exception_type(_PASSING),
            wait=wait_random_exponential(0.1, max=2),
            stop=is_over,
            reraise=True,
        )
        return retrying(self._attempt, request)

    def _attempt(self, request: httpx.Request) -> Any:
        try:
            response = self._http.send(request)
        except httpx.TransportError as error:
            raise Unreachable(f"{self._http.base_url} did not answer: {error!r}.") from error
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        if response.is_success and "json" in response.headers.get("Content-Type", ""):
            return response.json()
        if response.is_success and request.url.params.get("format") == "html":
            return response.text
        if response.is_success and response.headers.get("Content-Type", "").startswith("image/"):
            return response.content
        if response.headers.get("Content-Type") == "application/problem+json":
            refusal = error_of(response.json())
            if isinstance(refusal, _PASSING) or not response.is_server_error:
                raise refusal
        failure = Unreachable if response.is_server_error else DemurError
        raise failure(f"{request.url} answered {response.status_code}: {response.text[:300]}")


def _records(table: Any) -> list[Any]:
    return list(table.to_dict("records") if hasattr(table, "to_dict") else table)


def _for_each(rows: list[Any], given: Iterable[Any] | None, noun: str, field: str) -> list[Any]:
    values = [None] * len(rows) if given is None else list(given)
    if len(values) != len(rows):
        raise InvalidInput(f"There are {len(rows):,} rows and {len(values):,} {noun}.", field=field)
    return values


def _item(
    features: Any,
    ref: str | int | None,
    model: str | None,
    context: Context | None,
    image: Image | None,
    reworked: bool,
) -> Json:
    features = {} if features is None else _widened(features)
    if hasattr(features, "items"):
        features = {str(name): _value(value) for name, value in features.items()}
    else:
        features = [_value(value) for value in features]
    item = {"features": features, "ref": _value(ref), "model": model}
    if reworked:
        item["reworked"] = True
    if image is not None:
        content = Path(image).read_bytes() if isinstance(image, str | Path) else image
        item["image"] = base64.b64encode(content).decode()
    return item if context is None else item | {"context": _context(context)}


def _context(context: Any) -> Any:
    """What is no mapping is sent as it is, for the service to refuse."""
    if not hasattr(context, "items"):
        return context
    return {str(name): _value(value) for name, value in _widened(context).items()}


def _widened(values: Any) -> Any:
    """A float32 0.6 as 0.6. A program that has not loaded numpy has no such floats."""
    if "numpy" not in sys.modules:
        return values
    from demur.tables.reading.narrow_floats import widen_any

    return widen_any(values)


def _value(value: Any) -> Any:
    """JSON has no NaN. An infinity is sent as it is, for the service to refuse by name."""
    value = value if isinstance(value, str | int | float | None) else _plain(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def _plain(value: Any) -> Any:
    """The types of numpy, pandas and pydantic as JSON's, without importing any of them."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, datetime):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _query(params: Mapping[str, Any]) -> Json | None:
    present = {name: value for name, value in params.items() if value is not None}
    if isinstance(present.get("context"), Mapping):
        for name, value in _context(present.pop("context")).items():
            is_whole = isinstance(value, float) and value.is_integer()  # 7.0 is logged as 7.
            present[f"context.{name}"] = int(value) if is_whole else value
    return json.loads(json.dumps(present, default=_plain)) or None
