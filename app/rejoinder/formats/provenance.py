"""Where a response came from: its rule, its session, the ids of its causes, and whether one was late."""

from typing import Any

import msgspec

from rejoinder.formats.messages import Headers, Message, headers_of
from rejoinder.kernel.context import Emitted
from rejoinder.kernel.late_ids import LateId

PREFIX = "rejoinder."
MOST_CAUSES = 100
_MOST_BITS = 14_000  # Python refuses to write a much longer number in decimal
_encode = msgspec.json.Encoder().encode


def cause_ids(provenance: Any) -> list[str]:
    return list(_gather(provenance[1:], {}))


def _gather(ids: Any, found: dict[str, None]) -> dict[str, None]:
    for part in ids:
        if part and isinstance(part, str):
            found[str(part)] = None
        elif part:
            _gather(part, found)
    return found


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
    found = {"rule": response.rule, "session": key_text(why[0]), "causes": cause_ids(why)[-MOST_CAUSES:]}
    return found | {"late": True} if len(why) > 1 and type(why[-1]) is LateId else found


def provenance_headers(response: Emitted) -> Headers:
    found = facts(response)
    if not found:
        return []
    headers = [(PREFIX + "rule", found["rule"].encode(errors="replace")), (PREFIX + "causes", _encode(found["causes"]))]
    if found["session"] is not None:
        headers.insert(1, (PREFIX + "session", found["session"].encode(errors="replace")))
    if "late" in found:
        headers.append((PREFIX + "late", b"true"))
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
