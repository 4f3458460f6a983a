"""Publishes to an MQTT broker at QoS 1, and waits for each acknowledgement.

Under MQTT 5 the broker says if it refused a message. Version 3.1.1 has no way to, and no place for
the signature either.
"""

import queue
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from demur.service.webhooks.failures import TIMEOUT_SECONDS, NotDelivered


class Publisher:
    """For mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/TOPIC][?protocol=3.1.1]. Its calls block."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._topic = unquote(self._url.path).strip("/") or "demur"
        self._is_v5 = parse_qs(self._url.query).get("protocol") != ["3.1.1"]
        self._client: Client | None = None
        self._replies: queue.Queue[ReasonCode | None] = queue.Queue()

    def publish(self, kind: str, body: bytes, headers: dict[str, str]) -> None:
        properties: Any = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        properties.ContentType, properties.UserProperty = "application/json", list(headers.items())
        try:
            if self._client is None or not self._client.is_connected():
                self._connect()
            assert self._client
            topic = f"{self._topic}/{kind}"
            self._client.publish(topic, body, qos=1, properties=properties if self._is_v5 else None)
            self._await_reply()
        except NotDelivered:
            self.close()  # A new session sends nothing again by itself, so the order is ours.
            raise

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.disconnect()
            client.loop_stop()

    def _connect(self) -> None:
        self.close()
        url, replies = self._url, queue.Queue[ReasonCode | None]()
        protocol, is_secure = MQTTv5 if self._is_v5 else MQTTv311, url.scheme == "mqtts"
        client = Client(CallbackAPIVersion.VERSION2, protocol=protocol, reconnect_on_failure=False)
        client.on_connect = client.on_publish = lambda *given: replies.put(given[3])
        client.on_disconnect = lambda *_: replies.put(None)
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if is_secure:
            client.tls_set()
        try:
            client.connect(str(url.hostname), url.port or (8883 if is_secure else 1883))
        except OSError as error:
            raise NotDelivered(f"it could not be reached ({type(error).__name__})") from None
        self._client, self._replies = client, replies
        client.loop_start()
        self._await_reply()

    def _await_reply(self) -> None:
        try:
            reason = self._replies.get(timeout=TIMEOUT_SECONDS)
        except queue.Empty:
            raise NotDelivered(f"it did not answer in {TIMEOUT_SECONDS:g} seconds") from None
        if reason is None or reason.is_failure:
            raise NotDelivered(f"the broker said: {reason}" if reason else "the broker hung up")
