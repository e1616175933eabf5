"""An application's files as a version holds them."""

import re
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import msgspec

from rejoinder.compiler.build import compile_context, stored_context
from rejoinder.compiler.rewriting import Change, WrittenYaml
from rejoinder.compiler.withholding import is_yaml, without_secrets
from rejoinder.expressions.texts import from_format_1
from rejoinder.model.files import Files
from rejoinder.model.problems import InvalidApplication
from rejoinder.model.secrets import Keys

FORMAT = 2
_MAY_HAVE_SUBTYPES = re.compile(r"extends|\bEvent\b|(?i:\b(from|join|event)\s+\W?event\b)|\bevent\s+\S+\s*event\b")


def pack(files: Files) -> bytes:
    return zlib.compress(msgspec.json.encode({"format": FORMAT, **msgspec.to_builtins(files)}))


@lru_cache(64)
def unpack(packed: bytes) -> Files:
    """The files of format 1 are brought to mean what they meant, and lose the secrets that it stored."""
    stored = msgspec.json.decode(zlib.decompress(packed))
    files = msgspec.convert(stored, Files)
    if "format" in stored:
        return files
    texts = {path: _with_escapes_marked(path, text) for path, text in files.texts.items() if "\\" in text}
    files = without_secrets(files.edited(texts))
    return replace(files, hearing_themselves=_emitting_own_subtypes(files))


def _emitting_own_subtypes(files: Files) -> tuple[str, ...]:
    """Such rules heard themselves, and their stored state is laid out for that."""
    if not any(map(_MAY_HAVE_SUBTYPES.search, files.texts.values())):
        return ()
    context = stored_context(files, None, tracing=False)
    with suppress(InvalidApplication):  # whoever compiles these files reports it
        compile_context(context)
    return tuple(sorted(context.emitting_own_subtypes))


def _with_escapes_marked(path: str, text: str) -> str:
    if is_yaml(path):
        written = WrittenYaml(text)
        return written.edited(list(written.edits(Change(_marked_expression))))
    return from_format_1(text, is_notation=True) if path.lower().endswith((".cedl", ".dura")) else text


def _marked_expression(keys: Keys, text: str) -> str | None:
    marked = from_format_1(text, is_notation=False) if _is_expression(keys, text) else text
    return None if marked == text else marked


def _is_expression(keys: Keys, text: str) -> bool:
    if keys[:1] not in (("rules",), ("patterns",), ("actions",), ("correlations",), ("sinks",)):
        return False
    if keys[0] == "correlations":
        return text.startswith("=") or "match" in keys[2:] or "references" in keys[2:]
    match [key for key in keys[2:] if key != "pattern"] if keys[0] == "rules" else list(keys[2:]):
        case ["description"] | ["inputs", *_] | ["nodes", _, "description"]:
            return False
        case ["when" | "silence_per", *_] | ["nodes", _, "when" | "cases" | "silence_per", *_]:
            return True
        case ["then" | "steps", int(), "when"] | ["then", str(), int(), "when"]:
            return True
    return text.startswith("=")
