"""A `float` has 32 bits on the wire, and is held as a double."""

import struct

_SINGLE = struct.Struct("<f")


def from_single(number: float) -> float:
    """The number with the fewest digits that has the same 32 bits, which is the one that JSON would have."""
    for digits in (6, 7, 8):
        short = float(f"{number:.{digits}g}")
        try:
            if _SINGLE.unpack(_SINGLE.pack(short))[0] == number:
                return short
        except OverflowError:
            continue
    return float(f"{number:.9g}")
