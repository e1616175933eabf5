"""What one record may hold. A record beyond a limit is a dead letter."""

from typing import Any

from rejoinder.model.values import BadValue

MOST_BYTES = 1_000_000
MOST_DEPTH = 64
MOST_EMPTY_ITEMS = 64  # Avro items that take no bytes, which the record's size does not bound


def too_large() -> BadValue:
    return BadValue(f"the record is larger than {MOST_BYTES:,} bytes")


def too_deep() -> BadValue:
    return BadValue(f"the record is nested more than {MOST_DEPTH} deep")


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MOST_DEPTH + 1):
        collections = [part for part in level if type(part) in (dict, list)]
        if not collections:
            return
        level = [item for part in collections for item in (part.values() if type(part) is dict else part)]
    raise too_deep()
