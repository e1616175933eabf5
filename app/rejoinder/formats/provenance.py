"""Where a response came from: its rule, its session, the ids of its causes, and whether one was late."""

from itertools import islice
from typing import Any

import msgspec

from rejoinder.formats.messages import Headers, Message, headers_of
from rejoinder.kernel.context import Emitted
from rejoinder.kernel.late_ids import is_marked
from rejoinder.kernel.order import MOST_CAUSES
from rejoinder.native import named_ids

PREFIX = "rejoinder."
_RULE, _SESSION, _CAUSES, _LATE = (PREFIX + name for name in ("rule", "session", "causes", "late"))
_ROOM_FOR_CAUSES = 65_536  # bytes, so that long ids cannot make a response too large for its topic
_MOST_BITS = 14_000  # Python refuses to write a much longer number in decimal
_encode = msgspec.json.Encoder().encode


def cause_ids(provenance: Any) -> list[str]:
    named = named_ids(provenance[1:])
    return list(dict.fromkeys(named)) if len(named) > 1 else named


def _within_cap(provenance: Any) -> list[str]:
    """The last that are named stay, which for a rule are the events that its nodes bound."""
    ids = cause_ids(provenance)
    if len(ids) <= MOST_CAUSES:
        return ids
    last = dict.fromkeys(reversed(named_ids(provenance[1:])))
    kept = set(islice(last, MOST_CAUSES))
    return [identity for identity in ids if identity in kept]


def key_text(key: Any) -> str | None:
    """As `explain --key` takes it: the parts with commas between them."""
    if key is None or isinstance(key, str):
        return key and str(key)
    if isinstance(key, int) and key.bit_length() > _MOST_BITS:
        return hex(key)
    if not isinstance(key, tuple | list):
        return str(key).lower() if isinstance(key, bool) else key.hex() if isinstance(key, bytes) else str(key)
    if len(key) == 3 and isinstance(key[2], tuple | list):  # in a set with several bands: partition, band, key
        return key_text(key[2])
    return ",".join(key_text(part) or "" for part in key)


def facts(response: Emitted) -> dict[str, Any]:
    """Empty for an input that a sink takes as it is."""
    if not response.rule:
        return {}
    why = response.provenance or (None,)
    found = {"rule": response.rule, "session": key_text(why[0]), "causes": _within_cap(why)}
    return found | {"late": True} if is_marked(why) else found


def provenance_headers(response: Emitted) -> Headers:
    """The `facts`, without the cost of a dictionary."""
    if not response.rule:
        return []
    why = response.provenance or (None,)
    headers = [(_RULE, response.rule.encode("utf-8", "replace"))]
    if (session := key_text(why[0])) is not None:
        headers.append((_SESSION, session.encode("utf-8", "replace")))
    causes = _within_cap(why)
    while len(written := _encode(causes)) > _ROOM_FOR_CAUSES and len(causes) > 1:
        causes = causes[len(causes) // 2 :]
    headers.append((_CAUSES, written))
    if is_marked(why):
        headers.append((_LATE, b"true"))
    return headers


def facts_of_record(message: Message) -> dict[str, Any]:
    given = headers_of(message)
    found: dict[str, Any] = {
        name: given[PREFIX + name].decode(errors="replace") for name in ("rule", "session") if PREFIX + name in given
    }
    for name in ("version", "causes", "late"):
        try:
            found[name] = msgspec.json.decode(given[PREFIX + name])
        except (KeyError, msgspec.DecodeError):
            continue
    return found


def with_facts(envelope: bytes, found: dict[str, Any]) -> bytes:
    """Adds them to an envelope's line, under `why`."""
    return b'%b,"why":%b}' % (envelope[:-1], _encode(found)) if found and envelope.endswith(b"}") else envelope
