"""Says why a token cannot stand where it does, and names the SQL that is not supported."""

from collections.abc import Collection
from difflib import get_close_matches

from lark import Token

from rejoinder.model.problems import Mistake
from rejoinder.notations.sql.parser.tokens import RESERVED, Text

_STATEMENTS = "a statement is CREATE STREAM, CREATE VIEW, INSERT INTO or SET; event types are declared in YAML"
# None of these is ever taken for an alias without AS, so `FROM a LEFT JOIN b` cannot pass as an inner join.
UNSUPPORTED = {
    word: (what or word, hint)
    for words, what, hint in (
        ("NATURAL SEMI ANTI ASOF", "this kind of join", "write JOIN … ON or JOIN … USING"),
        ("INTERSECT EXCEPT MINUS", "", "an outer join finds the rows that have no partner"),
        ("ORDER", "ORDER BY on a query", "a stream is in the order of time; ROW_NUMBER() OVER (…) ranks its rows"),
        ("LIMIT OFFSET FETCH TOP", "", "a stream has no end; ROW_NUMBER() OVER (…) finds the top rows"),
        ("UNBOUNDED", "an unbounded window", "nothing would bound its state; keep a running total in a measure"),
        ("FOLLOWING", "a frame that reaches ahead", "end it at CURRENT ROW"),
        ("UPDATE DELETE DROP ALTER MERGE TABLE REPLACE OVERWRITE", "", _STATEMENTS),
        ("LATERAL", "", "CROSS JOIN UNNEST(list) splits a list into rows"),
        ("DESC", "descending order", "rows are matched in the order of time"),
        ("ILIKE SIMILAR RLIKE REGEXP", "", "write LOWER(x) LIKE …, or REGEXP(x, 'regular expression')"),
        ("EMIT", "EMIT", "ISTREAM, DSTREAM and RSTREAM say what a query emits"),
        ("ROLLUP CUBE SETS PIVOT TABLESAMPLE COLLATE SEEK INITIAL", "", ""),
    )
    for word in words.split()
}
_SIGNS = {
    "==": "write `=`",
    "&": "write AND",
    "!": "write NOT",
    "::": "write CAST(x AS type)",
    "#": "a comment begins with `--`",
    "//": "a comment begins with `--`",
    **dict.fromkeys("'\"`", "this quote is not closed on its line"),
}
_CLASSES = {
    "NAME": "a name",
    "NUMBER": "a number",
    "UNIT": "a unit such as SECONDS, MINUTES, HOURS or DAYS",
    "TEXT": "a text",
}


def complain(text: Text, tokens: list[Token], at: int, expected: Collection[str], words: Collection[str]) -> Mistake:
    """`expected` holds the spellings, or else the names, of the terminals that fit. `words` are all keywords."""
    if at == len(tokens):
        return Mistake("this statement ends too soon", text.place(tokens[-1]), _choices(expected))
    token, place = tokens[at], text.place(tokens[at])
    word, previous = token.upper(), tokens[at - 1].upper() if at else ""
    if token.type == "UNCLOSED":
        return Mistake("this comment is never closed", place)
    if at == 0 and word in ("SELECT", "WITH", "ISTREAM", "DSTREAM", "RSTREAM"):
        return Mistake("a query needs a name", place, "begin with CREATE STREAM Name AS")
    if word in ("CREATE", "INSERT") and at:
        return Mistake("the statement before this one needs a `;`", place)
    if unsupported := _unsupported(word, previous, expected):
        return Mistake(f"{unsupported[0]} is not supported", place, unsupported[1])
    if previous in UNSUPPORTED and previous not in words and tokens[at - 2] != ".":
        what, hint = UNSUPPORTED[previous]
        return Mistake(f"{what} is not supported", text.place(tokens[at - 1]), hint)
    return Mistake(f"unexpected `{token[:40]}`", place, _hint(token, tokens[at - 1] if at else "", expected, words))


def _hint(token: Token, before: str, expected: Collection[str], words: Collection[str]) -> str:
    word, previous = token.upper(), before.upper()
    longer = [keyword for keyword in words if len(keyword) > 3]
    hint = _SIGNS.get(word) or _choices(expected)
    if previous == "," and word in RESERVED:
        hint = "remove the comma before it"
    elif word in RESERVED and "NAME" in expected and len(expected) == 1:
        hint = "a name like this needs double quotes"
    elif token.type == "WORD" and word not in words and (close := get_close_matches(word, expected, 1, 0.7)):
        hint = f"did you mean {close[0]}?" if close[0] in words else hint
    elif previous not in words and len(previous) > 3 and (close := get_close_matches(previous, longer, 1, 0.75)):
        hint = f"is `{before}` meant to be {close[0]}?"
    return hint


def _unsupported(word: str, previous: str, expected: Collection[str]) -> tuple[str, str] | None:
    if word == "SELECT" and previous == "(":
        return "a subquery outside FROM", "join it in FROM"
    if previous == "UNION" and word != "ALL":
        return "UNION without ALL", "write UNION ALL, and SELECT DISTINCT around it if rows must not repeat"
    if word == "SLIDE" and "RANGE" in expected:
        return "SLIDE without RANGE", "write [RANGE t SLIDE s]"
    if word == "OR" and previous == "CREATE":
        return "CREATE OR REPLACE", _STATEMENTS
    if word == "(" and set(expected) == {"AS"}:
        return "a list of columns", "name them with AS in SELECT; an input's type is declared under `events`"
    return UNSUPPORTED.get(word)


def _choices(expected: Collection[str]) -> str:
    if "CASE" in expected:
        return "expected an expression"
    if "UNIT" in expected and len(expected) < 3:
        return "expected " + _CLASSES["UNIT"]
    if "INTERVAL" in expected:
        return "expected a duration such as 10 MINUTES"
    operators = ("COMPARATOR" in expected or "DIVIDER" in expected) * [
        *("BETWEEN", "IN", "LIKE", "IS", "NOT", "AND", "OR", "=", "||", "+", "-", "*", ".", "[", "(")
    ]
    hidden = {
        "ALIAS",
        "$END",
        "COMPARATOR",
        "DIVIDER",
        "SHORT_DURATION",
        "INPUT",
        "UNIT",
        "WITHIN_GROUP",
        "UP_TO",
        "SIDE",
        *operators,
    }
    shown = sorted(_CLASSES.get(c, c if c[0].isalpha() else f"`{c}`") for c in expected if c not in hidden)
    shown += ["an operator"] * bool(operators) + ["`;`"] * ("$END" in expected)
    return "expected " + " or ".join(filter(None, (", ".join(shown[:-1]), shown[-1]))) if shown else ""
