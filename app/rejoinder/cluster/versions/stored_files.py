"""An application's files as a version holds them."""

import zlib
from functools import lru_cache

import msgspec

from rejoinder.format_1.files import brought_up_to_date
from rejoinder.model.files import Files

FORMAT = 2


def pack(files: Files) -> bytes:
    return zlib.compress(msgspec.json.encode({"format": FORMAT, **msgspec.to_builtins(files)}))


@lru_cache(64)
def unpack(packed: bytes) -> Files:
    stored = msgspec.json.decode(zlib.decompress(packed))
    files = msgspec.convert(stored, Files)
    return files if "format" in stored else brought_up_to_date(files)
