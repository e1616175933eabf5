"""Finds unquoted expressions that YAML breaks, aloud or in silence."""

import re

_ALWAYS_EXPRESSIONS = ("when", "silence_per", "each")
_HOLD_EXPRESSIONS = ("cases", "match", "references")
_KEY = re.compile(r"""([\w.$-]+|"[^"]*"|'[^']*'): +""")
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:''|[^'])*')""")
_STRING = re.compile(r"""\be"(?:\\.|[^"\\])*"|\be'(?:\\.|[^'\\])*'|"[^"]*"|'[^']*'|`[^`]*`""")


def quote(expression: str) -> str:
    return "'" + expression.replace("'", "''") + "'"


def looks_cut(text: str, rest_of_line: str) -> bool:
    """Whether a plain scalar ends inside brackets or quotes, with more on its line."""
    if not rest_of_line.strip():
        return False
    bare = _STRING.sub("", text)
    return any(mark in bare for mark in "\"'`") or bare.count("(") > bare.count(")")


def parent_key(lines: list[str], row: int) -> str:
    """The key of the block that holds a line."""
    indent = len(lines[row]) - len(lines[row].lstrip(" -"))
    for line in reversed(lines[:row]):
        if line.strip() and len(line) - len(line.lstrip(" -")) < indent:
            return line.strip(" -").partition(":")[0]
    return ""


def find_broken(line: str, parent: str) -> tuple[int, int, str] | None:
    """The start and end of the first broken expression of a line, and why it breaks."""
    holders: list[str] = []  # the key of each open bracket
    key = ""
    at = 0
    value_next = False
    while at < len(line) and not line.startswith(" #", at):
        character = line[at]
        if value_next and character not in "{[ ":
            value_next = False
            holder = holders[-1] if holders else parent
            if _is_expression(character, key, holder):
                end = _expression_end(line, at, bool(holders))
                if why := _why_broken(line[at:end], bool(holders)):
                    return at, end, why
                at = max(end, at + 1)
                continue
        if found := _KEY.match(line, at):
            key = found[1]
            at = found.end()
            value_next = True
            continue
        if found := _QUOTED.match(line, at):
            at = found.end()
            continue
        if character in "{[":
            holders.append(key)
        elif character in "}]" and holders:
            key = holders.pop()
        if character != " ":
            value_next = _announces_value(line, at)
        at += 1
    return None


def _expression_end(line: str, at: int, in_flow: bool) -> int:
    depth = 0
    while at < len(line) and not line.startswith(" #", at):
        if found := _STRING.match(line, at):
            at = found.end()
            continue
        if in_flow and depth == 0 and line[at] in ",}]":
            break
        depth += {"(": 1, "[": 1, ")": -1, "]": -1}.get(line[at], 0)
        at += 1
    return len(line[:at].rstrip())


def _why_broken(expression: str, in_flow: bool) -> str:
    if not expression or _QUOTED.fullmatch(expression) or expression[0] in "|>":
        return ""
    if expression[0] in "\"'`":
        return "starts with a quote"
    for mark in (": ", " #"):
        if mark in expression:
            return f"holds `{mark}`"
    if in_flow and (found := re.search(r"[,\[\]{}]", expression)):
        return f"holds `{found[0]}` inside braces or brackets"
    return ""


def _is_expression(first: str, key: str, holder: str) -> bool:
    return first == "=" or key in _ALWAYS_EXPRESSIONS or holder in _HOLD_EXPRESSIONS


def _announces_value(line: str, at: int) -> bool:
    return line[at] in "[," or (line[at] == "-" and not line[:at].strip())
