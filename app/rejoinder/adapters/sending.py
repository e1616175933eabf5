"""What webhook, mail and command sinks share: the contract of a sender, and values filled in from an event."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

import msgspec

from rejoinder.model.application import Application
from rejoinder.model.channels import Setting
from rejoinder.model.deliveries import Computed, Part
from rejoinder.model.types import Event

_LONGEST_EXCERPT = 200
_SHORTEST_SECRET = 6  # hiding a port, or `a`, wherever it occurs would garble the message and tell the value


class Failed(Exception):
    """The attempt failed, and a later one may not. The other side may ask for `wait` seconds of peace."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


class Refused(Exception):
    """The same attempt would fail again."""


class Sender(Protocol):
    """Making one reads the environment, and raises Mistake if a setting is missing or unfit."""

    async def send(self, event: Event, envelope: bytes) -> None:
        """One attempt. Raises Failed, Refused or BadValue, whose messages hold nothing from the environment."""

    async def close(self) -> None: ...


def folder_of(application: Application) -> Path:
    """Where relative names lead. An application may be one file."""
    folder = application.folder.resolve()
    return folder if folder.is_dir() else folder.parent


def value_of(part: Part, event: Event) -> Any:
    return part.value(event) if isinstance(part, Computed) else part.resolve()


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


class Excerpts:
    """Quotes what the other side said, which may repeat a secret that it was sent."""

    def __init__(self, settings: Iterable[object], derived: Iterable[str] = ()) -> None:
        secrets = {value.strip() for s in settings if isinstance(s, Setting) for value in s.from_environment()}
        self._secrets = sorted((s for s in secrets | set(derived) if len(s) >= _SHORTEST_SECRET), key=len, reverse=True)

    def of(self, said: bytes | str, last: bool = False) -> str:
        """With a colon before it, or empty."""
        text = said if isinstance(said, str) else said.decode(errors="replace")
        for secret in self._secrets:
            text = text.replace(secret, "***")
        text = "".join(filter(str.isprintable, " ".join(text.split())))
        return f": {text[-_LONGEST_EXCERPT:] if last else text[:_LONGEST_EXCERPT]}" if text else ""
