"""Makes a parser of a grammar. Its tables take a third of a second to build, so they are kept as bytecode is."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from lark import Lark


def parser_of(path: Path, **options: Any) -> Lark:
    """Lark builds the tables anew if it cannot use those that it finds."""
    # They are a pickle, so they lie only where whoever can change them can change the code too.
    tables = path.parent / "__pycache__" / f"{path.name}.{sys.implementation.cache_tag}.tables"
    with suppress(OSError):
        tables.parent.mkdir(exist_ok=True)
    return Lark(path.read_text(encoding="utf-8"), parser="lalr", propagate_positions=True, cache=str(tables), **options)
