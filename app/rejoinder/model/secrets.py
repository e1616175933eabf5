"""Which values of an application's YAML may be secret: where a sink delivers to, and what lets it or a sender in.

Nothing tells a key from a harmless word, so every text that is written in those places counts.
"""

import re
from collections.abc import Iterator
from typing import TypeAlias

from rejoinder.model.document import Entries, Items, Node, Scalar
from rejoinder.model.problems import Place
from rejoinder.model.settings import VARIABLE

Keys: TypeAlias = tuple[str | int, ...]  # those that lead to a value, and its positions in lists
WITHHELD = "${env:WITHHELD}"
_HARMLESS = re.compile(r"\W*|(Bearer|Basic) ")  # beside a variable
_MAY_HOLD_SECRET = re.compile(r"""["'$]""")  # an expression's text or parameter


def is_secret(keys: Keys) -> bool:
    match keys:
        case ("sinks", _, "webhook", "method") | ("sinks", _, "command", 0):
            return False
        case ("sinks", _, "email", "tls" | "to" | "cc" | "subject" | "body", *_):
            return False
        case ("sinks", _, "webhook" | "email" | "command", *_) | ("sources", _, "http", "token"):
            return True
    return False


def withheld(text: str) -> str:
    """A secret value without what is written in it. Its variables stay, and so does an expression over the event."""
    if text.startswith("="):
        return WITHHELD if _MAY_HOLD_SECRET.search(text) else text
    variables = list(VARIABLE.finditer(text))
    if not variables or text.strip() == WITHHELD:
        return WITHHELD if text else text
    pieces = []
    end = 0
    for variable in variables:
        pieces.append(_withheld_between(text[end : variable.start()]))
        name, default = variable.groups()
        pieces.append(f"${{env:{name}}}" if default else variable[0])
        end = variable.end()
    return "".join(pieces) + _withheld_between(text[end:])


def _withheld_between(piece: str) -> str:
    return piece if _HARMLESS.fullmatch(piece) else WITHHELD


def scalars_of(node: Node, keys: Keys = ()) -> Iterator[tuple[Keys, Scalar]]:
    if isinstance(node, Entries):
        for key, value in node.items():
            yield from scalars_of(value, (*keys, key.text))
    elif isinstance(node, Items):
        for position, item in enumerate(node):
            yield from scalars_of(item, (*keys, position))
    else:
        yield keys, node


def secret_places(root: Node) -> Iterator[Place]:
    """Where a document has secret literals, line by line."""
    for keys, scalar in scalars_of(root):
        if is_secret(keys) and not scalar.startswith("=") and withheld(scalar) != scalar:
            yield scalar.place
            for number, line in enumerate(scalar.following, scalar.place.line + 1):
                if line.strip(" \"'\\") in scalar:
                    yield Place(scalar.place.file, number, 1, len(line))
