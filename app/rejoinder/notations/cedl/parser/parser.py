"""Parses a CEDL file. A declaration that does not parse is reported, and the next one is still read."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, pairwise
from pathlib import Path

from lark import Lark, TextSlice, Token, Tree, UnexpectedInput

from rejoinder.expressions.grammars import parser_of
from rejoinder.model.problems import Mistake, Problems, nearest
from rejoinder.notations.cedl.parser.conditions import condition, length_of_time
from rejoinder.notations.cedl.parser.declarations import Composite, Operand, Parameter, Primitive, Word
from rejoinder.notations.cedl.parser.source import CedlText

MOST_DEPTH = 100
MOST_COUNT = 1_000_000
_MODES = {"latest": False, "recent": False, "continuous": True}
_DECLARATION = re.compile(r"^[ \t]*(?:event|composite)[ \t]+(\w+)[ \t]*\(", re.M)


@dataclass
class Parsed:
    primitives: list[Primitive] = field(default_factory=list)
    composites: list[Composite] = field(default_factory=list)
    broken: set[str] = field(default_factory=set)  # the names of declarations with an error


@cache
def _parser() -> Lark:
    return parser_of(Path(__file__).with_name("cedl.lark"), maybe_placeholders=False)


def parse(path: str, text: str, problems: Problems) -> Parsed:
    source, parsed = CedlText(path, text), Parsed()
    for start, end in pairwise([0, *(found.start() for found in _DECLARATION.finditer(text)), len(text)]):
        try:
            for tree in _trees(_parser().parse(TextSlice(text, start, end))):
                if tree.data == "primitive":
                    parsed.primitives.append(_primitive(tree, source))
                else:
                    parsed.composites.append(_composite(tree, source))
        except (UnexpectedInput, Mistake) as error:
            problems.add((error if isinstance(error, Mistake) else source.explain(error, end)).problem)
            parsed.broken.update(re.findall(r"\b(?:event|composite)\s+(\w+)", text[start:end]))
    return parsed


def _trees(tree: Tree[Token]) -> list[Tree[Token]]:
    return [child for child in tree.children if isinstance(child, Tree)]


def _words(tree: Tree[Token], source: CedlText) -> tuple[Word, ...]:
    return tuple(source.word(child) for child in tree.children if isinstance(child, Token))


def _dotted(tree: Tree[Token], source: CedlText) -> Word:
    return Word(".".join(word.text for word in _words(tree, source)), source.place_of(tree))


def _parameters(tree: Tree[Token], source: CedlText) -> tuple[Parameter, ...]:
    written = (_words(parameter, source) for parameter in _trees(tree))
    return tuple(Parameter(words[-1], words[0] if len(words) > 1 else None) for words in written)


def _primitive(tree: Tree[Token], source: CedlText) -> Primitive:
    (name, moment), (names, method, parameters) = _words(tree, source), _trees(tree)
    if moment.text not in ("before", "after"):
        hint = nearest(moment.text, ("before", "after"))
        raise Mistake(f"a method event comes `before` or `after` its call, not `{moment.text}`", moment.place, hint)
    attributes = _words(names, source)
    return Primitive(name, attributes, moment.text, _dotted(method, source).text, _parameters(parameters, source))


def _composite(tree: Tree[Token], source: CedlText) -> Composite:
    (name, *mode), (names, chain) = _words(tree, source), _trees(tree)
    if mode and mode[0].text not in _MODES:
        hint = nearest(mode[0].text, ("latest", "continuous"))
        raise Mistake(f"there is no mode `{mode[0].text}`", mode[0].place, hint)
    return Composite(name, _words(names, source), bool(mode) and _MODES[mode[0].text], _chain(chain, source, 0))


class _Run:
    """Operands with the operators between them."""

    def __init__(self) -> None:
        self.operands: list[Operand] = []
        self.operators: list[Word] = []

    def joined(self) -> Operand:
        for before, operator in pairwise(self.operators):
            if operator.text != before.text:
                message = f"`{before.text}` and `{operator.text}` are mixed here, and neither goes first"
                raise Mistake(message, operator.place, "put brackets around the operands that belong together")
        if self.operators and self.operators[0].text == "OR":
            return Operand("OR", self.operators[0], operands=tuple(self.operands))
        joined = self.operands[0]
        for operator, operand in zip(self.operators, self.operands[1:], strict=True):
            joined = Operand(operator.text, operator, operands=(joined, operand))
        return joined


def _chain(tree: Tree[Token], source: CedlText, depth: int) -> Operand:
    """Filters right after TIMES are its own. Others close the operands since the last such filters."""
    links, operators = _trees(tree), _words(tree, source)
    depth = _deeper(depth, operators, tree, source)
    clauses, run = _Run(), _Run()
    for number, link in enumerate(links):
        operand, groups, given_to_times = _link(link, source, depth)
        run.operands.append(operand)
        if number < len(operators):
            if groups:
                clauses.operands.append(_filtered(run.joined(), [*chain(*groups)], source))
                run = _Run()
            (clauses if groups else run).operators.append(operators[number])
    last = run.joined()
    if given_to_times and not groups and run.operators and last.operator != "OR":
        last = replace(last, ends_in_times=True)
    if clauses.operators and groups and (len(groups) > 1 or clauses.operators[-1].text == "OR"):
        last = _filtered(last, groups.pop(0), source)
    clauses.operands.append(last)
    return _filtered(clauses.joined(), [*chain(*groups)], source)


def _link(link: Tree[Token], source: CedlText, depth: int) -> tuple[Operand, list[list[Tree[Token]]], bool]:
    """Its operand, the groups of filters that follow it, and whether it is a TIMES that has taken the first group."""
    written, groups = _trees(link)[0], _filter_groups(link)
    operand = _operand(written, source, depth)
    if given_to_times := written.data == "times" and bool(groups[0]):
        operand = _filtered(operand, groups.pop(0), source)
    return operand, [group for group in groups if group], given_to_times


def _deeper(depth: int, operators: tuple[Word, ...], tree: Tree[Token], source: CedlText) -> int:
    depth += 1 + sum(operator.text != "OR" for operator in operators[1:])
    if depth > MOST_DEPTH:
        hint = "give a part of it a composite of its own"
        raise Mistake(f"this composite is nested more than {MOST_DEPTH} deep", source.place_of(tree), hint)
    return depth


def _filter_groups(link: Tree[Token]) -> list[list[Tree[Token]]]:
    """The filters after an operand, split at each `;` and before a second filter of one kind."""
    groups: list[list[Tree[Token]]] = [[]]
    for child in link.children[1:]:
        if isinstance(child, Token) or any(child.data == earlier.data for earlier in groups[-1]):
            groups.append([])
        if isinstance(child, Tree):
            groups[-1].append(child)
    return groups


def _filtered(operand: Operand, filters: list[Tree[Token]], source: CedlText) -> Operand:
    where = (condition(_trees(found)[0], source) for found in filters if found.data == "where")
    within = (length_of_time(found, source) for found in filters if found.data == "within")
    return replace(operand, where=(*operand.where, *where), within=(*operand.within, *within))


def _operand(tree: Tree[Token], source: CedlText, depth: int) -> Operand:
    parts, words = _trees(tree), _words(tree, source)
    if tree.data == "chain":
        return _chain(tree, source, depth)
    if tree.data == "event":
        return Operand("event", _dotted(parts[0], source), _parameters(parts[1], source))
    if tree.data == "prefixed":
        run, operators = _Run(), words * (len(parts) - 1)
        depth = _deeper(depth, operators, tree, source) - 1
        run.operands, run.operators = [_chain(part, source, depth) for part in parts], list(operators)
        return run.joined()
    count = words[0].text
    if count != "*" and not (count.isdecimal() and len(count) < 10 and 1 <= int(count) <= MOST_COUNT):
        raise Mistake(f"TIMES takes a whole number from 1 to {MOST_COUNT:,}, or `*`", words[0].place)
    return Operand(
        "TIMES",
        Word("TIMES", source.place(tree.meta.start_pos, tree.meta.start_pos + len("TIMES"))),
        operands=(_chain(parts[0], source, depth),),
        count=None if count == "*" else int(count),
        keys=_words(parts[1], source) if parts[1:] else (),
    )
