"""Parses a `.sql` file. A statement with an error is reported and the next one is still read."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken

from rejoinder.expressions.grammars import parser_of
from rejoinder.model.problems import Mistake, Problems
from rejoinder.notations.sql.parser import tree as sql
from rejoinder.notations.sql.parser.complaints import UNSUPPORTED, complain
from rejoinder.notations.sql.parser.queries import QueryReader
from rejoinder.notations.sql.parser.settings import SettingReader
from rejoinder.notations.sql.parser.tokens import Text, terminal

MOST_DEPTH = 50


@cache
def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and its terminals by their spelling."""
    parser = parser_of(Path(__file__).with_name("sql.lark"), lexer="basic")
    return parser, {definition.pattern.value: definition.name for definition in parser.terminals}


def parse_sql(file: str, source: str, problems: Problems) -> list[sql.Definition]:
    text, definitions, settings = Text(file, source), [], sql.QuerySettings()
    for tokens in text.statements():
        definition = _unread(text, tokens, settings)
        with problems.part():
            statement, reader = _parse(text, tokens), QueryReader(text)
            if statement.data == "setting":
                settings = SettingReader(text).applied(settings, *statement.children)
                text.zone = settings.zone
            elif statement.data == "insert":
                target, columns, body = statement.children
                query = replace(reader.query(body), by_position=True)
                definition = sql.Definition(reader.path(target), "insert", query, settings, reader.columns(columns))
            elif definition:
                definition = replace(definition, query=reader.query(statement.children[1]))
        if definition:
            definitions.append(definition)
    return definitions


def _unread(text: Text, tokens: list[Token], settings: sql.QuerySettings) -> sql.Definition | None:
    """What a CREATE defines, which is known even if its query has an error."""
    words = [token.upper() for token in tokens[:3]]
    at = 3 if words[1:2] == ["TEMPORARY"] else 2
    if words[0] != "CREATE" or not tokens[at:] or tokens[at].type not in ("WORD", "QUOTED"):
        return None
    if words[at - 1] not in ("STREAM", "VIEW"):
        return None
    return sql.Definition(text.name(tokens[at]), "view" if words[at - 1] == "VIEW" else "stream", None, settings)


def _parse(text: Text, tokens: list[Token]) -> Any:
    lark, fixed = _grammar()
    parser: Any = lark.parse_interactive()
    at = 0
    try:
        for at, token in enumerate(tokens):
            kind = terminal(tokens, at, fixed, parser.choices())
            parser.feed_token(token.update("NAME" if kind == "ALIAS" and token.upper() in UNSUPPORTED else kind))
        at = len(tokens)
        statement = parser.feed_eof(tokens[-1])
    except UnexpectedToken:
        spellings = {name: spelling for spelling, name in fixed.items()}
        expected = [spellings.get(name, name) for name in _acceptable(tokens, at)]
        raise complain(text, tokens, at, expected, [word for word in fixed if word[0].isalpha()]) from None
    level = [statement]
    for _ in range(MOST_DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise Mistake(f"this statement is nested more than {MOST_DEPTH} deep", text.place(tokens[0]))
    return statement


def _acceptable(tokens: list[Token], at: int) -> list[str]:
    """What fits after the tokens before `at`. The parser that failed has already reduced some rules, so cannot tell."""
    lark, fixed = _grammar()
    parser: Any = lark.parse_interactive()
    for index in range(at):
        parser.feed_token(tokens[index].update(terminal(tokens, index, fixed, parser.choices())))
    return sorted(parser.accepts())
