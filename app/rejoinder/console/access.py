"""Who may use the console, and for what."""

import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rejoinder.cluster.errors import CannotRun
from rejoinder.console.errors import CannotMeet

Role = Literal["viewer", "editor"]
SHORTEST_TOKEN = 16
_PREFIX = "REJOINDER_CONSOLE_"


def _split(written: object) -> object:
    return [part.strip() for part in written.split(",") if part.strip()] if isinstance(written, str) else written


Listed = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class AccessSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, hide_input_in_errors=True)

    editor_tokens: Listed = []
    viewer_tokens: Listed = []
    proxy_header: str = ""  # in which the proxy names the user
    proxy_addresses: Listed = []
    editors: Listed = []  # the proxy's other users are viewers

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(token) < SHORTEST_TOKEN or not token.isascii() for token in self.editor_tokens + self.viewer_tokens):
            raise ValueError(f"a console token needs at least {SHORTEST_TOKEN} ASCII characters")
        if bool(self.proxy_header) != bool(self.proxy_addresses) or (self.editors and not self.proxy_header):
            raise ValueError(f"a trusted proxy needs both {_PREFIX}PROXY_HEADER and {_PREFIX}PROXY_ADDRESSES")
        for address in self.proxy_addresses:
            try:
                ip_network(address, strict=False)
            except ValueError:
                raise ValueError(f"{_PREFIX}PROXY_ADDRESSES: `{address}` is not an address or a network") from None
        return self

    @property
    def authenticates(self) -> bool:
        return bool(self.editor_tokens or self.viewer_tokens or self.proxy_header)


def read_access(host: str) -> AccessSettings:
    """Raises CannotRun if the console would be open to whoever can reach `host`."""
    try:
        settings = AccessSettings()
    except ValidationError as invalid:
        raise CannotRun(invalid.errors()[0]["msg"].removeprefix("Value error, ")) from None
    if not settings.authenticates and not is_loopback(host):
        raise CannotRun(
            f"on {host or 'every address'} the console needs authentication: set {_PREFIX}EDITOR_TOKENS or "
            f"{_PREFIX}VIEWER_TOKENS, or {_PREFIX}PROXY_HEADER and {_PREFIX}PROXY_ADDRESSES"
        )
    return settings


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class User:
    role: Role
    name: str = ""


def check_origin(settings: AccessSettings, headers: Mapping[str, str], peer: str) -> None:
    """Keeps other sites in the user's browser out, those that point their own name at loopback too."""
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        name, origin_host = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "").netloc
    except ValueError:
        raise CannotMeet("The Host or Origin header is malformed", 400) from None
    from_proxy = _is_proxy(settings, peer)
    if not is_loopback(name) and not settings.authenticates:
        raise CannotMeet("The console answers only to localhost", 403)
    own = {host, headers.get("x-forwarded-host", host) if from_proxy else host}
    # A browser's own word for it holds behind a proxy that rewrites Host.
    if origin is not None and origin_host not in own and headers.get("sec-fetch-site") != "same-origin":
        raise CannotMeet("Requests from other sites are refused", 403)


def identify(settings: AccessSettings, headers: Mapping[str, str], peer: str) -> User:
    if not settings.authenticates:
        return User("editor")
    if _is_proxy(settings, peer) and (name := headers.get(settings.proxy_header.lower(), "").strip()):
        return User("editor" if name in settings.editors else "viewer", name)
    scheme, _, given = headers.get("authorization", "").partition(" ")
    roles: dict[Role, list[str]] = {"editor": settings.editor_tokens, "viewer": settings.viewer_tokens}
    for role, tokens in roles.items():
        if scheme.lower() == "bearer" and any(hmac.compare_digest(given.encode(), token.encode()) for token in tokens):
            return User(role)
    if settings.editor_tokens or settings.viewer_tokens:
        raise CannotMeet("That token is not known" if given else "Sign in with a token", 401)
    raise CannotMeet("Open the console through its proxy", 403)


def _is_proxy(settings: AccessSettings, peer: str) -> bool:
    try:
        address = ip_address(peer)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in ip_network(network, strict=False) for network in settings.proxy_addresses)
