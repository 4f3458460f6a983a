"""From a file or a JSON document to a checked policy."""

import json
from pathlib import Path
from typing import Any

from demur.body_limits import limit_sizes
from demur.documents import validate
from demur.errors import InvalidInput, TooLarge
from demur.rules.policy.policy import Policy


def read_policy(path: Path, max_constraints: int) -> Policy:
    """The policy in a JSON file."""
    try:
        document = json.loads(path.read_bytes())  # In UTF-8 or UTF-16, as editors save it.
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.", field="constraints") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path} is not valid JSON: {error}.", field="constraints") from None
    limit_sizes(document)
    limit_constraints(document, max_constraints)
    return parse_policy(document)


def parse_policy(document: Any) -> Policy:
    return validate(Policy, document)


def limit_constraints(policy: Any, limit: int) -> None:
    """Refuse a policy with too many constraints, before time is spent on checking each."""
    constraints = policy.get("constraints") if isinstance(policy, dict) else None
    if isinstance(constraints, list) and len(constraints) > limit:
        raise TooLarge(
            f"The policy has {len(constraints):,} constraints, and the limit is {limit:,} "
            "(DEMUR_MAX_CONSTRAINTS).",
            field="constraints",
            limit=limit,
        )
