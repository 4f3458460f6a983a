"""Fills in a page's template. Each extends page.html, and needs no other file."""

import json
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from demur.figures import amount, measured, rate, stated
from demur.rules.policy.policy import Policy
from demur.rules.policy.wording import percent
from demur.version import __version__


def render(template: str, /, **facts: Any) -> str:
    loader = PackageLoader("demur.reports")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters |= {
        "count": "{:,}".format,
        "amount": amount,
        "rate": rate,
        "stated": stated,
        "share": measured,
        "percent": percent,
        "as_written": _as_written,
    }
    return templates.get_template(template).render(version=__version__, **facts)


def _as_written(policy: Policy) -> str:
    """As short as it can be written."""
    document = policy.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return json.dumps(document, ensure_ascii=False)
