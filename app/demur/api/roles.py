"""Who may use a route. Each route names one of these where it is defined."""

from collections.abc import Mapping
from typing import NamedTuple

from starlette.routing import compile_path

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


class AccessTable:
    """The routes' declarations, for the guard, which runs before the router does."""

    def __init__(self, declared: Mapping[tuple[str, str], Access]) -> None:
        """`declared` is by method and path."""
        self._fixed = {route: access for route, access in declared.items() if "{" not in route[1]}
        self._patterns = [
            (method, compile_path(path)[0], access)
            for (method, path), access in declared.items()
            if "{" in path
        ]
        self._keyless = {path: each for (_, path), each in self._fixed.items() if not each.roles}

    def find(self, method: str, path: str) -> Access:
        if access := self._fixed.get((method, path)):
            return access
        for its_method, pattern, declared in self._patterns:
            if its_method == method and pattern.match(path):
                return declared
        if access := self._keyless.get(path):
            return access
        if path.startswith(f"{STATIC_FILES}/"):
            return PUBLIC
        # No route matches. Those who might have used one get to hear that.
        if is_inference(path):
            return ANY_KEY if method == "GET" else PREDICT
        return READ if method == "GET" else OPERATE
