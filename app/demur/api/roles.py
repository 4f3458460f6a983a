"""Who may use a route. Each route names one of these where it is defined."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from demur.api.inference import is_inference
from demur.ledger.callers.keys import Role

STATIC_FILES = "/static"


class Access(NamedTuple):
    """The `roles` whose keys are let in, or None if no key is needed.

    A probe is answered however busy the worker is, and without a look at the keys.
    """

    roles: frozenset[Role] | None
    is_probe: bool = False


PROBE = Access(None, is_probe=True)
PUBLIC = Access(None)
ANY_KEY = Access(frozenset({"predict", "read", "review", "operate"}))
PREDICT = Access(frozenset({"predict", "operate"}))
READ = Access(frozenset({"read", "review", "operate"}))
REVIEW = Access(frozenset({"review", "operate"}))
OPERATE = Access(frozenset({"operate"}))


class Declaration(NamedTuple):
    method: str
    path: str
    pattern: re.Pattern[str]
    access: Access


class AccessTable:
    """The routes' declarations, for the guard, which runs before the router does."""

    def __init__(self, declarations: Iterable[Declaration], pages: Iterable[str]) -> None:
        """`pages` are the paths of FastAPI's own pages, which say nothing of this line."""
        self._fixed = {("GET", path): PUBLIC for path in pages}
        self._patterns: list[Declaration] = []
        for declared in declarations:
            if declared.pattern.groups:
                self._patterns.append(declared)
            else:
                self._fixed[declared.method, declared.path] = declared.access
        self._keyless = {path: each for (_, path), each in self._fixed.items() if not each.roles}

    def find(self, method: str, path: str) -> Access:
        if access := self._fixed.get((method, path)):
            return access
        for declared in self._patterns:
            if declared.method == method and declared.pattern.match(path):
                return declared.access
        if access := self._keyless.get(path):
            return access
        if path.startswith(f"{STATIC_FILES}/"):
            return PUBLIC
        # No route matches. Those who might have used one get to hear that.
        if is_inference(path):
            return ANY_KEY if method == "GET" else PREDICT
        return READ if method == "GET" else OPERATE
