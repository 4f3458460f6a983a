"""Whether this installation has the extras that the line's model and webhooks need."""

import asyncio
from functools import partial
from importlib.util import find_spec

from demur.errors import MissingExtra
from demur.ledger.callers.webhooks import list_webhooks
from demur.ledger.control.alarms import raise_once
from demur.ledger.engine.database import Database
from demur.ledger.head import lock_head
from demur.model.model import Model
from demur.service.active import Active
from demur.service.runtime.periodic import Periodic

NO_MQTT = 'MQTT needs an extra (pip install "demur[mqtt]")'
_LOOK_SECONDS = 2.0


def has_module(name: str) -> bool:
    return find_spec(name) is not None


def can_send(url: str) -> bool:
    return not url.lower().startswith("mqtt") or has_module("paho")


def webhook_notices(database: Database) -> list[str]:
    """A sentence for each webhook that this installation cannot send to."""
    if has_module("paho"):
        return []
    with database.read() as connection:
        unserved = [each.name for each in list_webhooks(connection) if not can_send(each.url)]
    return [f"This server cannot send to the webhook {name}. {NO_MQTT}." for name in unserved]


def require_extras(model: Model) -> None:
    if model.vision and not has_module("onnxruntime"):
        raise MissingExtra(
            f"The model {model.id} looks at pictures, which needs an extra on every server, and "
            'where it is deployed. Run: pip install "demur[images]"',
            extra="images",
        )


def require_runnable(model: Model) -> None:
    """Before a model goes on the line. It loads the encoder, which takes a second."""
    require_extras(model)
    if model.vision:
        _ = model.vision.encoder


class Extras:
    """A model or a webhook may have been added from a machine that has more than this one."""

    def __init__(self, database: Database, active: Active) -> None:
        self._database, self._active = database, active
        self._checked_model: str | None = None
        self.notices: list[str] = []
        self.are_missing = not (has_module("onnxruntime") and has_module("paho"))
        self.task = Periodic("extras watch", partial(asyncio.to_thread, self._look), _LOOK_SECONDS)

    def _look(self) -> None:
        self.notices, model = webhook_notices(self._database), self._active.refresh().model
        try:
            if model.id != self._checked_model:
                require_extras(model)
        except MissingExtra as lack:
            with self._database.write() as connection:
                detail = f"A server cannot decide. {lack.detail}"
                raise_once(connection, lock_head(connection), "extra", "images", detail)
        self._checked_model = model.id
