"""An event as it is sent: JSON with a sentence for a chat channel, and a card for Teams."""

from typing import Any
from urllib.parse import urlsplit

import orjson

from demur.ledger.callers.webhooks import Format, Webhook
from demur.service.webhooks.events import Event
from demur.shapes import stamp
from demur.tables.cells import quote, quote_all

_MOST_CHARACTERS = 4000  # Teams posts no card of over 28 KB.
# A class or a ref is a user's text, and must not become a link or call a whole channel.
_DEFUSED = {ord("<"): "\u2039", ord(">"): "\u203a", ord("@"): "@\u200b"}


def format_of(webhook: Webhook) -> Format:
    """A Teams workflow answers 202 to any body, and then drops one that has no card."""
    url = urlsplit(webhook.url)
    is_workflow = url.path.endswith("/triggers/manual/paths/invoke")
    is_connector = (url.hostname or "").endswith(".webhook.office.com")
    return webhook.format or ("teams" if is_workflow or is_connector else "json")


def body_of(event: Event, form: Format) -> bytes:
    """Slack refuses a body that has no `text`."""
    text = f"demur {_sentence(event.kind, event.data)}"[:_MOST_CHARACTERS].translate(_DEFUSED)
    body = {"type": event.kind, "timestamp": stamp(event.at), "data": event.data, "text": text}
    if form == "teams":
        body |= {"type": "message", "event": event.kind, "attachments": [_card(text)]}
    return orjson.dumps(body)


def _card(text: str) -> dict[str, Any]:
    """A TextRun, unlike a TextBlock, is not read as Markdown."""
    block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
    return {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": [block],
        },
    }


def _sentence(kind: str, data: Any) -> str:
    match kind:
        case "alarm":
            return f"alarm {data['id']}: {data['detail']}"
        case "decision" | "hold":
            return f"decision {data['id']}: {_decided(data)}"
        case "outcome":
            found = f"{_part(data)} of decision {data['decision']}"
            return f"outcome {data['id']}: {found} was found to be {quote(data['class'])}."
        case "revision":
            limits = "; ".join(each["says"] for each in data["result"]["constraints"]) or "none"
            return f"revision {data['revision']} is active. Its limits: {limits}"
        case "budget":
            moved = (each for each in data["limits"] if each["state"] != each["was"])
            return "budget: " + " ".join(
                f"{quote(each['name'])} went from {each['was']} to {each['state']}."
                for each in moved
            )
    return f"test: the webhook {data['webhook']} works."


def _decided(decision: dict[str, Any]) -> str:
    if not decision["hold"]:
        return f"{_part(decision)} is labelled {quote(decision['label'])}."
    if decision["audit"]:  # Its inspector should not be told what to expect.
        why = "for an audit"
    elif decision["decision"] == "subset":
        why = f"as one of {quote_all(decision['classes'])}"
    else:
        why = f"({decision['reason']})" if decision["reason"] else "for inspection"
    return " ".join([f"{_part(decision)} is held {why}.", *decision["warnings"]])


def _part(data: dict[str, Any]) -> str:
    return "the part" + (f" {quote(data['ref'])}" if data["ref"] is not None else "")
