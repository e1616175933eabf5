"""What webhook, mail and command sinks share: the contract of a sender, and values filled in from an event."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol, TypeAlias
from urllib.parse import quote

import msgspec

from rejoinder.model.application import Application
from rejoinder.model.deliveries import Computed, Part
from rejoinder.model.secrets import WITHHELD, withheld
from rejoinder.model.settings import Setting
from rejoinder.model.types import Event

_LONGEST_EXCERPT = 200
_SHORTEST_SECRET = 2
_SHORTEST_INSIDE_WORDS = 6  # hiding `an` wherever it occurs would garble the message and tell the value
_LONGEST_SECRET = 4096
_WORD = re.compile(r"[\w-]{8,}")
Why: TypeAlias = Mapping[str, Any]  # where a response came from, as `formats.provenance` tells it
NO_WHY: Why = MappingProxyType({})


class Failed(Exception):
    """The attempt failed, and a later one may not. The other side may ask for `wait` seconds of peace."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


class Refused(Exception):
    """The same attempt would fail again."""


class Sender(Protocol):
    """Making one reads the environment, and raises Mistake if a setting is missing or unfit."""

    async def send(self, event: Event, envelope: bytes, why: Why = NO_WHY) -> None:
        """One attempt. Raises Failed, Refused or BadValue, whose messages hold no secret."""

    async def close(self) -> None: ...


def folder_of(application: Application) -> Path:
    """Where relative names lead. An application may be one file."""
    folder = application.folder.resolve()
    return folder if folder.is_dir() else folder.parent


def value_of(part: Part, event: Event) -> Any:
    return part.value(event) if isinstance(part, Computed) else part.resolve()


def told(why: Why, room: int) -> dict[str, str]:
    """The rule, version and causes, by the last word of their headers. The causes are a JSON list in ASCII, less the
    first ones if it would take more than `room` characters."""
    found = {name.title(): str(why[name]) for name in ("rule", "version") if name in why}
    if isinstance(causes := why.get("causes"), list):
        written = [json.dumps(cause).replace(" ", "\\u0020") for cause in causes]  # a header may lose spaces
        size = sum(map(len, written)) + 2 * len(written)
        while written and size > room:
            size -= len(written.pop(0)) + 2
        found["Causes"] = f"[{', '.join(written)}]"
    return found


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


class Excerpts:
    """Quotes what the other side said, which may repeat a secret that it was sent.

    All of a `secret` part is hidden, and each of the `derived` texts; of the `others`, what the environment gave.
    """

    def __init__(self, secret: Iterable[object], derived: Iterable[str] = (), others: Iterable[object] = ()) -> None:
        parts = list(secret)
        settings = [part for part in (*parts, *others) if isinstance(part, Setting)]
        self._secrets = {*derived, *(value for setting in settings for value in setting.from_environment())}
        self._secrets |= {part.resolve() for part in parts if isinstance(part, Setting)}
        self._computed = [p for p in parts if isinstance(p, Computed) and withheld(f"={p.written}") == WITHHELD]

    def of(self, said: bytes | str, event: Event | None = None, last: bool = False) -> str:
        """With a colon before it, or empty."""
        text = said if isinstance(said, str) else said.decode(errors="replace")
        computed = {as_text(part.value(event)) for part in self._computed} if event and text else set()
        text = _without(self._secrets | computed, text)
        text = "".join(filter(str.isprintable, " ".join(text.split())))
        return f": {text[-_LONGEST_EXCERPT:] if last else text[:_LONGEST_EXCERPT]}" if text else ""


def _without(secrets: set[str], text: str) -> str:
    """A secret may come back in another case or encoding, or in part, so its long words are hidden too."""
    spellings = {secret.strip()[:_LONGEST_SECRET] for secret in secrets}
    spellings |= {word for spelling in spellings for word in (quote(spelling, safe=""), *_WORD.findall(spelling))}
    patterns = [
        re.escape(spelling)
        if len(spelling) >= _SHORTEST_INSIDE_WORDS
        else rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])"
        for spelling in sorted(spellings, key=len, reverse=True)
        if len(spelling) >= _SHORTEST_SECRET
    ]
    return re.sub("|".join(patterns), "***", text, flags=re.IGNORECASE) if patterns else text
