"""MessagePack as batches and state use it, and the fixed hash that deals keys to partitions.

The native module packs and unpacks the usual values of rows and items itself, and hands all others to these functions.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias

from msgspec import Struct, to_builtins
from msgspec.msgpack import Decoder, Encoder, Ext

from rejoinder.kernel.late_ids import LateId
from rejoinder.native import Hashes

DECIMAL, BIG_INTEGER, LOG, LATE_ID = 1, 2, 3, 4
Changes: TypeAlias = list[tuple[bytes, bytes | None]]  # to the rows of a changelog; None deletes one


def _decimal(number: Decimal) -> Ext:
    return Ext(DECIMAL, str(number).encode())


def read_extension(code: int, data: memoryview) -> Any:
    if code == DECIMAL:
        return Decimal(str(data, "ascii"))
    if code == BIG_INTEGER:
        return int.from_bytes(data, signed=True)
    if code == LATE_ID:
        return LateId(str(data[8:], "utf-8"), int.from_bytes(data[:8]))
    raise ValueError(f"unknown extension {code} in stored data")


def write_late_id(value: Any) -> Ext:
    return Ext(LATE_ID, _late_id(value).lag.to_bytes(8) + value.encode())


def _write_plain_id(value: Any) -> str:
    return str(_late_id(value))


def _late_id(value: Any) -> LateId:
    if type(value) is not LateId:
        raise TypeError(f"Encoding objects of type {type(value).__name__} is unsupported")
    return value


def _with_big_integers(value: Any) -> Any:
    if isinstance(value, Struct):
        value = to_builtins(value, builtin_types=(bytes, Decimal))
    if isinstance(value, list | tuple):
        return [_with_big_integers(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_big_integers(item) for key, item in value.items()}
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return Ext(BIG_INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    return value


def packer(write_other: Callable[[Any], Any]) -> Callable[[Any], bytes]:
    encode = Encoder(enc_hook=write_other, decimal_format=_decimal).encode

    def pack(value: Any) -> bytes:
        try:
            return encode(value)
        except OverflowError:  # sums and products may outgrow 64 bits
            return encode(_with_big_integers(value))

    return pack


pack = packer(_write_plain_id)  # keys and new ids must not depend on lateness
pack_with_marks = packer(write_late_id)
unpack = Decoder(ext_hook=read_extension).decode
HASHES = Hashes(pack)
partition_of = HASHES.partition_of


def head_of_keys(table: str) -> bytes:
    """What `pack((table, key))` has before the key."""
    return pack((table, None)).removesuffix(pack(None))


def as_key(value: Any) -> Any:
    """An unpacked key as it was before packing, which turns tuples into lists."""
    return tuple(map(as_key, value)) if type(value) is list else value
