"""Keeps what a policy means as the line's models come and go.

What it adds is stored with the policy, so that whatever reads a revision counts alike.
"""

from collections.abc import Collection
from contextlib import suppress
from itertools import compress

import numpy as np
import sqlalchemy as sa

from demur.errors import InvalidInput
from demur.ledger.control.bundles import read_manifest
from demur.ledger.control.revisions import list_models, read_active
from demur.ledger.engine.database import Database
from demur.model.model import Model
from demur.rules.policy.class_index import ClassIndex
from demur.rules.policy.constraint import Constraint
from demur.rules.policy.fields import listed
from demur.rules.policy.parsing import parse_policy
from demur.rules.policy.policy import Policy
from demur.tables.cells import quote_all

_classes: dict[str, tuple[str, ...]] = {}  # By a model's id, which is a hash of them too.


def carried_to(database: Database, model: Model, policy: Policy) -> Policy:
    """The policy to solve on this model, with its `also` and its `class_order` filled in."""
    if not policy.by_position and not any(
        each.counts_new_classes or each.also for each in policy.constraints
    ):
        return policy
    with database.read() as connection:
        active = read_active(connection)
        served = list_models(connection, 1, active.revision)
        earlier = {each: _classes_of(connection, each) for each in served}
    distinct = set(earlier.values())
    constraints = [_with_gained(each, model.classes, distinct) for each in policy.constraints]
    order = policy.class_order
    if policy.by_position and order is None:
        present = parse_policy(active.policy)
        if present.by_position == policy.by_position:
            order = present.class_order or list(earlier[active.model])
        if order is None or set(order) != set(model.classes):
            order = list(model.classes)
    return policy.model_copy(update={"constraints": constraints, "class_order": order})


def check_columns(model: Model, policy: Policy) -> None:
    """A misspelt column would leave the one that was meant to be taken for a stuck gauge."""
    known = {*model.schema.names, *model.schema.ignored}
    if unknown := [name for name in policy.may_repeat if name not in known]:
        raise InvalidInput(
            f"may_repeat: the model has no column {quote_all(unknown)}. "
            f"It has {quote_all(list(model.schema.names))}.",
            field="may_repeat",
        )


def _with_gained(
    constraint: Constraint, classes: tuple[str, ...], earlier: Collection[tuple[str, ...]]
) -> Constraint:
    """A class was new to this limit under each model that lacked it, and had the limit's own."""
    rates, index = constraint.terms or (constraint,), ClassIndex(classes)
    own = [name for each in rates for name in listed(each.of)]
    named = [*own, *(name for each in rates for name in listed(each.said))]
    gained = np.zeros(len(classes), bool)
    for each in earlier:
        if all(ClassIndex(each).known([name]).any() for name in named):
            gained |= ~index.known(each)
    stated = constraint.also or []
    added = compress(classes, gained & ~index.known([*own, *stated]))
    widened = constraint.model_copy(update={"also": [*stated, *added]})
    return constraint.model_copy(update={"also": widened.gained or None})


def _classes_of(connection: sa.Connection, model: str) -> tuple[str, ...]:
    """Empty for a damaged model, which must not stand in the way of its successor."""
    if model not in _classes:
        with suppress(InvalidInput):
            _classes[model] = tuple(read_manifest(connection, model)["classes"])
    return _classes.get(model, ())
