"""An application's files as a version holds them."""

import zlib
from functools import lru_cache

import msgspec

from rejoinder.compiler.withholding import without_secrets
from rejoinder.model.files import Files


def pack(files: Files) -> bytes:
    return zlib.compress(msgspec.json.encode(files))


@lru_cache(64)
def unpack(packed: bytes) -> Files:
    """Format 1 stored most secrets, so they are taken out here too."""
    return without_secrets(msgspec.json.decode(zlib.decompress(packed), type=Files))
