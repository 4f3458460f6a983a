"""The receivers of events. Each has a cursor into the ledger, and a lease for whoever sends."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from demur.ledger.schema import balances, outcomes, webhooks

EventKind = Literal["revision", "alarm", "budget", "hold", "decision", "outcome"]
Format = Literal["json", "teams"]


@dataclass(frozen=True)
class Webhook:
    """cursor    by kind, the last id that was delivered, and under `states` those of the limits

    failures  the tries in a row that failed, the last with `error`
    gone      the receiver answered 410, so nothing is sent until a test succeeds
    format    of the body. With none, the address decides
    """

    name: str
    url: str = field(repr=False)
    secret: str = field(repr=False)
    events: list[EventKind]
    cursor: dict[str, Any]
    failures: int = 0
    error: str | None = None
    gone: bool = False
    holder: str | None = None
    until: datetime | None = None
    format: Format | None = None


def list_webhooks(connection: sa.Connection) -> list[Webhook]:
    return [
        Webhook(*row) for row in connection.execute(webhooks.select().order_by(webhooks.c.name))
    ]


def add_webhook(connection: sa.Connection, webhook: Webhook) -> None:
    connection.execute(webhooks.insert(), vars(webhook))


def update_webhook(connection: sa.Connection, seen: Webhook, **values: Any) -> bool:
    """False if it has been removed, or another worker has taken it over."""
    row = webhooks.c
    is_it = row.secret == seen.secret, row.holder.is_not_distinct_from(seen.holder)
    return bool(connection.execute(webhooks.update().where(*is_it).values(values)).rowcount)


def remove_webhook(connection: sa.Connection, name: str) -> None:
    connection.execute(webhooks.delete().where(webhooks.c.name == name))


def last_delivered(connection: sa.Connection, last: int) -> int:
    """The last decision, up to `last`, that no webhook has any more need of."""
    for webhook in list_webhooks(connection):
        for kind in () if webhook.gone else webhook.events:
            sent = webhook.cursor[kind]
            if kind in ("decision", "hold"):
                last = min(last, sent)
            elif kind == "outcome":
                unsent = sa.select(outcomes.c.decision - 1).where(outcomes.c.id > sent)
                last = min([last, *connection.scalars(unsent)])
            elif kind == "budget":
                unsent = sa.select(balances.c.after_decision).where(balances.c.id > sent)
                last = min([last, *connection.scalars(unsent.order_by(balances.c.id).limit(1))])
    return last
