"""Bugs to put into a replica, each as a context in which to run it.

Each is a mistake that a service of this kind could make, and that a quiet test would not show.
"""

from dataclasses import replace
from unittest.mock import patch

from demur.ledger.head import lock_head
from demur.ledger.log.decisions import add_decisions
from demur.service.budget.bookkeeper import Bookkeeper


def stale_rule():
    """A replica logs under the rule that it has loaded, though another has replaced it."""

    def unchecked(connection, _revision, _step, *arguments):
        head = lock_head(connection)
        return add_decisions(connection, head.revision, head.step, *arguments)

    return patch("demur.service.predict.group_commit.add_decisions", unchecked)


def keys_in_memory():
    """A replica remembers idempotency keys for itself, and not in the database."""
    receipts = {}

    def find(_connection, keys):
        return {key: receipts[key] for key in keys if key in receipts}

    def add(_connection, new):
        receipts.update(new)

    return patch.multiple(
        "demur.service.predict.group_commit", find_receipts=find, add_receipts=add
    )


def early_answer():
    """A decision is sent before PostgreSQL has written its commit down."""

    def hasty(connection, *arguments):
        connection.exec_driver_sql("SET LOCAL synchronous_commit = off")
        return add_decisions(connection, *arguments)

    return patch("demur.service.predict.group_commit.add_decisions", hasty)


def cursor_in_memory():
    """A replica keeps its own place among the outcomes, so two may post the same correction."""
    post, places = Bookkeeper._posted, {}

    def from_own_place(self, connection, end, stored, ids, outcome):
        own, places[self] = places.get(self, stored.outcome), outcome
        return post(self, connection, end, replace(stored, outcome=own), ids, outcome)

    return patch.object(Bookkeeper, "_posted", from_own_place)


def late_outcome_lost():
    """An outcome is not posted if its decision has settled."""
    return patch("demur.service.budget.bookkeeper.read_answered", lambda *_: set())


FAULTS = {
    fault.__name__: fault
    for fault in (stale_rule, keys_in_memory, early_answer, cursor_in_memory, late_outcome_lost)
}
