"""Checks a caller's key, or with no keys, that the caller is on this machine."""

from collections.abc import Container
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from demur.errors import Forbidden, Unauthenticated
from demur.ledger.callers.keys import Key, Role
from demur.service.keys import Keyring

Headers = dict[bytes, bytes]


def authorise(keys: Keyring, headers: Headers, roles: Container[Role], request: str) -> Key:
    """The caller's key, if it has one of `roles`. `request` is the method and the path."""
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer":
        raise Unauthenticated(
            "Send an API key as `Authorization: Bearer KEY`. `demur keys create` makes one."
        )
    key = keys.find(secret.strip())
    if key is None:
        raise Unauthenticated("This API key is unknown, or has been revoked.")
    if key.role not in roles:
        raise Forbidden(
            f"The key {key.name!r} has the role {key.role}, which may not {request}.",
            role=key.role,
        )
    return key


def require_local(headers: Headers) -> None:
    """Binding to loopback does not keep out a web page in a browser on the same machine.

    Such a page shows in `Host` if it has pointed its own name here, and otherwise in `Origin`.
    """
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    if not _names_loopback(host):
        raise Forbidden(
            "With no API key, this service answers only as localhost or a loopback address, and "
            "the Host header names something else. Make a key with `demur keys create`, or start "
            "it with --no-auth."
        )
    if origin is not None and origin.partition(b"://")[2] != host:
        raise Forbidden("This service answers no web page but its own.")


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine. Nothing is looked up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=32)
def _names_loopback(header: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + header.decode("ascii")).hostname or "")
    except ValueError:
        return False
