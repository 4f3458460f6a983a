"""Classifiers that know when not to answer.

`fit` and `load` give a model to work with in this process, and `Client` talks to a service. Each
name is imported on first use, so that a service or a client does not load what only a fit needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from demur.errors import DemurError, InvalidInput, PolicyRefused, Unreachable
from demur.version import __version__

if TYPE_CHECKING:
    from demur.backtesting.backtest import Backtest, backtest
    from demur.client import Client, Decision
    from demur.in_process import Model, Rule, fit, load
    from demur.rules.policy.policy import Policy
    from demur.rules.results.results import Result

__all__ = [
    "Backtest",
    "Client",
    "Decision",
    "DemurError",
    "InvalidInput",
    "Model",
    "Policy",
    "PolicyRefused",
    "Result",
    "Rule",
    "Unreachable",
    "__version__",
    "backtest",
    "fit",
    "load",
]

_HOMES = {
    **dict.fromkeys(("Backtest", "backtest"), "backtesting.backtest"),
    **dict.fromkeys(("Client", "Decision"), "client"),
    **dict.fromkeys(("Model", "Rule", "fit", "load"), "in_process"),
    "Policy": "rules.policy.policy",
    "Result": "rules.results.results",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one that this can give.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'demur' has no attribute {name!r}")
        return getattr(import_module(f"demur.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
