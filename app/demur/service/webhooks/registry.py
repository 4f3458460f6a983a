"""Adds, tries and removes webhooks. Only the command line calls this: no route does."""

import asyncio
import base64
import re
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

import sqlalchemy as sa

from demur.errors import InvalidInput, MissingExtra, NotFound, Unreachable
from demur.ledger.callers import webhooks
from demur.ledger.callers.webhooks import Format, Webhook
from demur.ledger.control import alarms
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head, read_head
from demur.ledger.times import now
from demur.service.extras import NO_MQTT, can_send
from demur.service.webhooks.events import ORDER, Event, present_cursor
from demur.service.webhooks.failures import NotDelivered, as_failure
from demur.service.webhooks.receivers import open_receiver
from demur.tables.cells import quote

_MOST_WEBHOOKS = 32


def add_webhook(
    database: Database, name: str, url: str, events: Sequence[str], form: Format | None = None
) -> str:
    """It gets what happens from now on. Gives its secret."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InvalidInput(
            f"A name has up to 64 letters, digits, dots and dashes, unlike {quote(name)}."
        )
    _check_url(url)
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with database.write() as connection:
        lock_head(connection)
        taken = [each.name for each in webhooks.list_webhooks(connection)]
        if name in taken:
            raise InvalidInput(
                f"There is a webhook {name} already. Remove it, or give another name."
            )
        if len(taken) >= _MOST_WEBHOOKS:
            raise InvalidInput(f"A line has up to {_MOST_WEBHOOKS} webhooks. Remove one first.")
        kinds = [kind for kind in ORDER if kind in events]
        webhooks.add_webhook(
            connection, Webhook(name, url, secret, kinds, present_cursor(connection), format=form)
        )
    return secret


def remove_webhook(database: Database, name: str) -> None:
    with database.write() as connection:
        locked = lock_head(connection)
        webhooks.remove_webhook(connection, _find(connection, name).name)
        alarms.close_alarms(connection, locked, "webhook", name)


def try_webhook(database: Database, name: str) -> list[str]:
    """Send an event of the type `test`. If it arrives, a webhook that was gone is used again.

    Gives notices of what it has missed meanwhile.
    """
    with database.read() as connection:
        webhook, ledger = _find(connection, name), read_head(connection).ledger
    _check_url(webhook.url)
    event = Event(now(), "test", secrets.randbits(48), {"webhook": name})

    async def send_it() -> None:
        async with open_receiver(webhook, ledger) as send:
            await send(event)

    try:
        with as_failure():
            asyncio.run(send_it())
    except NotDelivered as failure:
        raise Unreachable(f"The webhook {name} failed: {failure.why}.") from None
    with database.write() as connection:
        locked, webhook = lock_head(connection), _find(connection, name)
        alarms.close_alarms(connection, locked, "webhook", name)
        webhooks.update_webhook(connection, webhook, gone=False, failures=0, error=None)
    is_pruned = {"decision", "hold", "outcome", "budget"}.intersection(webhook.events)
    if not (webhook.gone and is_pruned and locked.last_pruned):
        return []
    return [f"Decisions up to {locked.last_pruned} are pruned. No more events come of those."]


def describe_webhooks(database: Database) -> list[tuple[str, ...]]:
    """Each one's name, host, kinds and state. The rest of an address may be a secret."""
    with database.read() as connection:
        found, end = webhooks.list_webhooks(connection), present_cursor(connection)
    described: list[tuple[str, ...]] = []
    for each in found:
        url = urlsplit(each.url)
        state = (
            "behind" if any(each.cursor[kind] < end[kind] for kind in each.events) else "up to date"
        )
        if each.error:
            state = f"{'stopped' if each.gone else 'failing'}: {each.error}"
        host = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
        described.append((each.name, host, ",".join(each.events), state))
    return described


def _find(connection: sa.Connection, name: str) -> Webhook:
    for each in webhooks.list_webhooks(connection):
        if each.name == name:
            return each
    raise NotFound(f"There is no webhook {quote(name)}. `demur webhooks list` shows them.")


def _check_url(text: str) -> None:
    try:
        url = urlsplit(text)
        is_sound = url.hostname and url.port != 0 and text.isprintable() and " " not in text
    except ValueError:
        is_sound = False
    if not (is_sound and url.scheme in ("http", "https", "mqtt", "mqtts")):
        raise InvalidInput(
            "The address must be like https://HOST/PATH, or for a broker mqtt://HOST:1883/TOPIC."
        )
    if url.scheme.startswith("mqtt"):
        if not can_send(text):
            raise MissingExtra(f"{NO_MQTT}.")
        from demur.service.webhooks.mqtt import check_address

        check_address(text)
