"""What a webhook, mail or command sink does with an event, with its expressions compiled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from rejoinder.model.settings import Setting
from rejoinder.model.types import Event

RESPOND = "respond"  # the role that delivers


@dataclass(frozen=True)
class Computed:
    """An expression over the sink's types. `value` gives plain data, as in an envelope, or raises BadValue."""

    written: str
    value: Callable[[Event], Any]


Part: TypeAlias = Setting | Computed
# A JSON document to fill in: its leaves are parts, or YAML's numbers, booleans and nulls.
Template: TypeAlias = "Part | list[Template] | dict[str, Template] | float | None"


@dataclass(frozen=True)
class Webhook:
    url: Setting
    method: str
    path: tuple[Part, ...]
    query: dict[str, Part]
    headers: dict[str, Part]
    format: str  # where there is no `body`
    body: Template
    secret: Setting | None
    ca_file: Setting | None


@dataclass(frozen=True)
class Mail:
    host: Setting
    port: Setting | None
    tls: Setting | None
    username: Setting | None
    password: Setting | None
    ca_file: Setting | None
    sender: Setting | None
    to: tuple[Part, ...]
    cc: tuple[Part, ...]
    subject: Part | None
    body: Part | None


@dataclass(frozen=True)
class Command:
    program: Setting
    arguments: tuple[Part, ...]


@dataclass(frozen=True)
class Delivery:
    target: Webhook | Mail | Command
    timeout: int  # for one attempt
    retry: int  # for how long
    in_flight: int  # on each partition of the outbox
