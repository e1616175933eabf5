"""Changes one declaration in a YAML text. Every character that the change does not concern stays as it was."""

import json
import textwrap
from collections.abc import Sequence
from difflib import SequenceMatcher

from rejoinder.console.errors import CannotMeet
from rejoinder.console.spans import MERGE, Item, Span, Value, column_of, has_alias, line_end, read_spans
from rejoinder.console.writing import WIDTH, fits_braces, write_flow, write_item, write_scalar

Pair = tuple[str | None, Value]  # a mapping's key and value, or a list's item
TESTS = "tests"  # it stands for a section, but a test file has its cases at the top


def find_declaration(text: str, section: str, name: str) -> Item | None:
    return next(filter(None, (entries.item(name) for entries in sections_in(text, section))), None)


def sections_in(text: str, section: str) -> list[Span]:
    if section == TESTS:
        return read_spans(text)
    return [entry.content for document in read_spans(text) if (entry := document.item(section))]


def declaration_text(text: str, item: Item) -> str:
    """From its name to the end of its last line, moved to the margin."""
    indent, rest = column_of(text, item.start), text[item.content.end : line_end(text, item.content.end)]
    whole = text[item.start : item.content.end] + (rest if rest.lstrip().startswith("#") else "")
    return "\n".join(line[min(indent, len(line) - len(line.lstrip(" "))) :] for line in whole.split("\n"))


def set_declaration(text: str, section: str, name: str, value: Value | None) -> str:
    """None removes it. Raises Refused rather than change the meaning of anything else."""
    documents = read_spans(text)
    wanted, index = _with_declaration(documents, section, name, value)
    if section == TESTS and wanted == [{}]:
        return ""
    if index < len(documents) and documents[index].is_block:
        splicer = _Splicer(text)
        splicer.change_items(documents[index], wanted[index], [TESTS] if section == TESTS else [])
        return _verified(splicer.result(), wanted, name)
    if index < len(documents) and documents[index].value != "":
        root = documents[index]
        return _verified(text[: root.start] + write_flow(wanted[index]) + text[root.end :], wanted, name)
    if section == TESTS and value is not None:
        added = write_item(name, value, 0, [section, name])
    else:
        added = write_item(section, {} if value is None else {name: value}, 0, [section])
    return _verified(f"{text.rstrip()}\n{added}\n".lstrip("\n"), wanted, name)


def set_declaration_text(text: str, section: str, name: str, written: str) -> str:
    """Puts in a declaration as someone typed it, comments included. Raises Refused."""
    documents = read_spans((written := written.strip("\n").rstrip()) + "\n")
    if len(documents) != 1 or not documents[0].is_block or [item.name for item in documents[0].items] != [name]:
        raise CannotMeet(f"The text must begin with `{name}:`, and hold nothing else at the margin")
    item = documents[0].items[0]
    if written[: item.start].strip() or written[line_end(written, item.content.end) :].strip():
        raise CannotMeet(f"Put comments between the first and the last line of `{name}`")
    if has_alias(written):  # a few lines of them can stand for more values than memory holds
        raise CannotMeet("Anchors and aliases can be written only in the file itself")
    text = set_declaration(text, section, name, item.content.value)
    old = find_declaration(text, section, name)
    assert old
    rest = text[old.content.end : line_end(text, old.content.end)].strip()
    if text[old.start - column_of(text, old.start) : old.start].strip() or rest[:1] not in ("", "#"):
        return text  # it stands inside braces, where a block cannot
    moved = textwrap.indent(textwrap.dedent(written), " " * column_of(text, old.start)).lstrip()
    changed = text[: old.start] + moved + text[line_end(text, old.content.end) :]
    return _verified(changed, [document.value for document in read_spans(text)], name)


def _with_declaration(documents: list[Span], section: str, name: str, value: Value | None) -> tuple[list[Value], int]:
    """What the documents must mean afterwards, and which of them changes."""
    wanted = [document.value for document in documents] or [""]

    def entries_of(index: int) -> dict[str, Value]:
        root = wanted[index]
        found = root.get(section) if isinstance(root, dict) and section != TESTS else root
        return dict(found) if isinstance(found, dict) else {}

    index = max(range(len(wanted)), key=lambda n: (name in entries_of(n), bool(entries_of(n)), bool(wanted[n]), -n))
    entries, root = entries_of(index), wanted[index]
    if value is None:
        entries.pop(name, None)
    else:
        entries[name] = value
    wanted[index] = entries if section == TESTS else {**(root if isinstance(root, dict) else {}), section: entries}
    return wanted, index


def _verified(text: str, wanted: list[Value], name: str) -> str:
    try:
        if [document.value for document in read_spans(text)] == wanted:
            return text
    except CannotMeet:
        pass
    raise CannotMeet(
        f"`{name}` cannot be changed here without changing something else, as when it shares a YAML anchor. "
        "Edit the file itself."
    )


class _Splicer:
    def __init__(self, text: str) -> None:
        self._text = text
        self._splices: list[tuple[int, int, str]] = []

    def result(self) -> str:
        parts, at = [], 0
        for start, end, new in sorted(self._splices, key=lambda splice: splice[:2]):
            parts += [self._text[at:start], new]
            at = max(at, end)
        return "".join(parts) + self._text[at:]

    def change_items(self, span: Span, new: Value, path: Sequence[str]) -> None:
        items = [item for item in span.items if item.name != MERGE]
        pairs, before, after = _to_compare(span, items, new)
        for _, first, last, new_first, new_last in SequenceMatcher(None, before, after, False).get_opcodes():
            kept = min(last - first, new_last - new_first)  # one that takes another's place keeps its comments
            for item, pair in zip(items[first : first + kept], pairs[new_first:], strict=False):
                self._change(item, pair, span.is_block, path)
            if gone := items[first + kept : last]:
                self._remove(span, gone)
            if added := pairs[new_first + kept : new_last]:
                self._insert(span, items[first + kept - 1] if first + kept else None, added, path)

    def _change(self, item: Item, pair: Pair, in_block: bool, path: Sequence[str]) -> None:
        (key, new), old, path = pair, item.content, [*path, pair[0] or ""]
        if old.value == new:
            pass
        elif isinstance(new, str) and isinstance(old.value, str) and old.start < old.end:
            self._splices.append((old.start, old.end, write_scalar(new, not in_block)))
        elif old.items and new and type(new) is type(old.value) and not (in_block and self._outgrows(old, new, path)):
            self.change_items(old, new, path)
        else:
            column = column_of(self._text, item.start)
            written = write_item(key, new, column, path) if in_block else _write_in_braces(pair)
            self._splices.append((item.start, old.end, written))
            return
        if item.key and key is not None and key != item.name:
            self._splices.append((item.key.start, item.key.end, write_scalar(key, not in_block)))

    def _outgrows(self, old: Span, new: Value, path: Sequence[str]) -> bool:
        """Whether braces on one line have become too long, and had better turn into a block."""
        if old.is_block or "\n" in self._text[old.start : old.end] or MERGE in self._text[old.start : old.end]:
            return False
        if not fits_braces(new, path) and len(new) > len(old.value) and len(path) != 2:
            return True
        return column_of(self._text, old.end) <= WIDTH < column_of(self._text, old.start) + len(write_flow(new))

    def _remove(self, span: Span, gone: list[Item]) -> None:
        text, first = self._text, span.items.index(gone[0])
        following = span.items[span.items.index(gone[-1]) + 1 :]
        start = gone[0].start - column_of(text, gone[0].start)
        if span.is_block and not text[start : gone[0].start].strip():
            self._splices.append(
                (*self._with_surroundings(start, gone[0].start, line_end(text, gone[-1].content.end) + 1, first), "")
            )
        elif following and (span.is_block or not first):
            self._splices.append((gone[0].start, following[0].start, ""))
        else:
            self._splices.append((span.items[first - 1].content.end, gone[-1].content.end, ""))

    def _with_surroundings(self, start: int, item_start: int, end: int, position: int) -> tuple[int, int]:
        """Lines to remove, with the comments right above them and one of the blank lines around."""
        text, comment = self._text, self._text[start:item_start] + "#"
        while start and text.startswith(comment, above := text.rfind("\n", 0, start - 1) + 1):
            start = above
        if position and text[:start].endswith("\n\n") and text[end : end + 1] in ("", "\n"):
            return start - 1, end
        return start, end + (not position and text[end : end + 1] == "\n")

    def _insert(self, span: Span, previous: Item | None, pairs: list[Pair], path: Sequence[str]) -> None:
        text, first = self._text, span.items[0]
        if span.is_block:
            column = column_of(text, first.start)
            written = [write_item(key, value, column, [*path, key or ""]) for key, value in pairs]
            spaced = len(path) < 2 and (len(span.items) < 2 or "\n\n" in text[first.content.end : span.items[-1].start])
            gap = ("\n\n" if spaced else "\n") + " " * column
        else:
            written, gap = [_write_in_braces(pair) for pair in pairs], ", "
        if previous:
            at = line_end(text, previous.content.end) if span.is_block else previous.content.end
            self._splices.append((at, at, gap + gap.join(written)))
        else:
            self._splices.append((first.start, first.start, gap.join(written) + gap))


def _write_in_braces(pair: Pair) -> str:
    return write_flow(pair[1]) if pair[0] is None else write_flow({pair[0]: pair[1]})[1:-1]


def _to_compare(span: Span, items: list[Item], new: Value) -> tuple[list[Pair], list[str], list[str]]:
    """What must be written, and the labels by which the old items and those are matched."""
    if not (isinstance(new, dict) and isinstance(span.value, dict)):
        written = [json.dumps(item.content.value) for item in items]
        return [(None, value) for value in new], written, [json.dumps(value) for value in new]
    inherited = span.value.keys() - {item.name for item in items}
    own = {key: value for key, value in new.items() if key not in inherited or value != span.value[key]}
    return [*own.items()], [item.name for item in items], [*own]
