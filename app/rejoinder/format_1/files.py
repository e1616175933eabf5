"""The files of a version that format 1 stored."""

import re
from contextlib import suppress
from dataclasses import replace

from rejoinder.compiler.build import compile_context, stored_context
from rejoinder.compiler.rewriting import Replacement, WrittenYaml
from rejoinder.compiler.withholding import is_yaml, without_secrets
from rejoinder.model.files import Files
from rejoinder.model.problems import InvalidApplication
from rejoinder.model.secrets import Keys

_ESCAPE = re.compile(r"\\(.)", re.S)
_ESCAPED = frozenset("ntr\\\"'")
_TEXT = r"""(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_IN_EXPRESSIONS = re.compile(rf"`[^`]+`|{_TEXT}", re.S)
_IN_NOTATIONS = re.compile(rf"//[^\r\n]*|`[^`\n]+`|{_TEXT}")
_MAY_HAVE_SUBTYPES = re.compile(r"extends|\bEvent\b|(?i:\b(from|join|event)\s+\W?event\b)|\bevent\s+\S+\s*event\b")


def brought_up_to_date(files: Files) -> Files:
    """They are brought to mean what they meant, and lose the secrets that were stored in them."""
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
        return written.edited(list(written.edits(Replacement(_marked_expression))))
    return _marked(text, is_notation=True) if path.lower().endswith((".cedl", ".dura")) else text


def _marked_expression(keys: Keys, text: str) -> str | None:
    marked = _marked(text, is_notation=False) if _is_expression(keys, text) else text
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


def _marked(source: str, is_notation: bool) -> str:
    """Format 1 read escapes in all text. Each text that has one gets the `e` that keeps its meaning."""

    def marked(found: re.Match[str]) -> str:
        if not any(character in _ESCAPED for character in _ESCAPE.findall(found["text"] or "")):
            return found[0]
        follows_word = found.start() > 0 and source[found.start() - 1].isalnum()
        return (" e" if follows_word else "e") + found[0]

    return (_IN_NOTATIONS if is_notation else _IN_EXPRESSIONS).sub(marked, source)
