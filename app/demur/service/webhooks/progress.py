"""What is stored of a webhook while one worker has its lease: its place, failures and alarms."""

import logging
from typing import Any

from demur.ledger.callers.webhooks import Webhook, list_webhooks, update_webhook
from demur.ledger.control import alarms
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.service.webhooks.events import Event
from demur.service.webhooks.failures import NotDelivered

FAILURES_TO_ALARM = 5
_MOST_NAMED, _MOST_SAID = 1000, 10

logger = logging.getLogger("demur")


class Progress:
    """Its methods block. They store nothing once the lease has gone to another worker."""

    def __init__(self, database: Database, webhook: Webhook) -> None:
        self._database, self._webhook = database, webhook
        self.cursor, self.failures = webhook.cursor, webhook.failures

    def move_past(self, event: Event) -> None:
        self.cursor = self.cursor | event.cursor

    def store(self, **values: Any) -> bool:
        with self._database.write() as connection:
            return update_webhook(connection, self._webhook, cursor=self.cursor, **values)

    def recover(self) -> None:
        with self._database.write() as connection:
            alarms.close_alarms(connection, lock_head(connection), "webhook", self._webhook.name)
            update_webhook(connection, self._webhook, failures=0, error=None)
        self.failures = 0

    def fail(self, failure: NotDelivered, *, is_lasting: bool = False) -> None:
        name = self._webhook.name
        logger.warning("webhook not delivered", extra={"webhook": name, "detail": failure.why})
        then = "Its events are kept, and are sent once that is mended."
        if failure.is_gone:
            then = f"Nothing more is sent until `demur webhooks test {name}` succeeds."
        with self._database.write() as connection:
            locked = lock_head(connection)
            # As stored, since a test that succeeds closes the alarm and starts the count again.
            stored = (each.failures for each in list_webhooks(connection) if each.name == name)
            self.failures = next(stored, 0) + 1
            state = {"failures": self.failures, "error": failure.why, "gone": failure.is_gone}
            is_due = is_lasting or failure.is_lasting or self.failures == FAILURES_TO_ALARM
            if update_webhook(connection, self._webhook, cursor=self.cursor, **state) and is_due:
                detail = f"The webhook {name} keeps failing: {failure.why}. {then}"
                alarms.raise_once(connection, locked, "webhook", name, detail, **state)

    def give_up(self, event: Event, failure: NotDelivered) -> None:
        """The cursor passes the event in the commit that names it in an alarm.

        That stays open until somebody acknowledges it, and gathers later refusals meanwhile.
        """
        name, label = self._webhook.name, f"{event.kind} {event.number}"
        key = f"{name}:refused"
        with self._database.write() as connection:
            locked = lock_head(connection)
            if not update_webhook(connection, self._webhook, cursor=self.cursor | event.cursor):
                return
            opened = alarms.open_alarms(connection)
            earlier = next((a for a in opened if (a.kind, a.name) == ("webhook", key)), None)
            before = (earlier and earlier.facts) or {"refused": 0, "events": []}
            count, events = before["refused"] + 1, [*before["events"], label][-_MOST_NAMED:]
            rest = f" and {count - _MOST_SAID:,} before them" if count > _MOST_SAID else ""
            detail = (
                f"The webhook {name} takes other events, but kept refusing "
                f"{', '.join(events[-_MOST_SAID:])}{rest}: {failure.why}. What it refused is in "
                "the log, and will not be sent again."
            )
            facts = {"webhook": name, "refused": count, "events": events}
            if earlier:
                alarms.reword_alarm(connection, earlier.id, detail, **facts)
            else:
                alarms.raise_once(connection, locked, "webhook", key, detail, **facts)
        self.move_past(event)
        logger.error("webhook event refused", extra={"webhook": name, "detail": label})
