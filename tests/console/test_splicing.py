"""An edit changes the lines that it must, and no others."""

import difflib
import re
from pathlib import Path
from random import Random

import pytest

from rejoinder.console.errors import CannotMeet
from rejoinder.console.outline import declarations_in
from rejoinder.console.spans import read_spans
from rejoinder.console.splicing import declaration_text, find_declaration, set_declaration, set_declaration_text
from rejoinder.model import document
from rejoinder.model.problems import Problems

EXAMPLES = sorted((Path(__file__).parents[2] / "topologies").glob("*/*.yaml"))
RULES = """\
# The rules.
rules:
  # About the first.
  first:
    event:   Reading   # odd spacing
    when: 'level > 007'
    then:
    - {emit: Alert, with: {a: 1.50, b: "two"}}  # flush with its key
    - emit: Other
      when: >-
        level
        > 9

  second: {event: Reading, then: []}

sinks: {}
"""


def value_of(text, section, name):
    return find_declaration(text, section, name).content.value


def changed_lines(before, after):
    return [line for line in difflib.ndiff(before.split("\n"), after.split("\n")) if line[0] in "+-"]


FIRST = value_of(RULES, "rules", "first")
ALERT, OTHER = FIRST["then"]
ALERT_LINE = '    - {emit: Alert, with: {a: 1.50, b: "two"}}  # flush with its key'


def with_alert(arguments):
    return FIRST | {"then": [ALERT | {"with": arguments}, OTHER]}


@pytest.mark.parametrize(
    ("value", "lines"),
    [
        (FIRST, []),
        (
            FIRST | {"event": "Sample"},
            ["-     event:   Reading   # odd spacing", "+     event:   Sample   # odd spacing"],
        ),
        ({"enabled": "false"} | FIRST, ["+     enabled: false"]),
        (FIRST | {"silence": "1h"}, ["+     silence: 1h"]),
        ({key: FIRST[key] for key in ("event", "then")}, ["-     when: 'level > 007'"]),
        (FIRST | {"when": 'name == "a: b"'}, ["-     when: 'level > 007'", "+     when: 'name == \"a: b\"'"]),
        (FIRST | {"then": [OTHER]}, ["- " + ALERT_LINE]),
        (FIRST | {"then": [ALERT, {"do": "It"}, OTHER]}, ["+     - {do: It}"]),
        (FIRST | {"then": [ALERT, {"emit": "Other"}]}, ["-       when: >-", "-         level", "-         > 9"]),
        (with_alert({"b": "two"}), ["- " + ALERT_LINE, "+ " + ALERT_LINE.replace("a: 1.50, ", "")]),
        (with_alert({"z": "1.50", "b": "two"}), ["- " + ALERT_LINE, "+ " + ALERT_LINE.replace("a: 1", "z: 1")]),
        (
            with_alert(ALERT["with"] | {"c": "x, y"}),
            ["- " + ALERT_LINE, "+ " + ALERT_LINE.replace('"}', "\", c: 'x, y'}")],
        ),
    ],
)
def test_an_edit_gives_a_small_difference(value, lines):
    assert changed_lines(RULES, set_declaration(RULES, "rules", "first", value)) == lines


def test_a_declaration_goes_with_its_own_comments():
    left = "# The rules.\nrules:\n  second: {event: Reading, then: []}\n\nsinks: {}\n"
    assert set_declaration(RULES, "rules", "first", None) == left


def test_adding_and_removing_leaves_no_trace():
    added = set_declaration(RULES, "rules", "third", {"event": "Reading", "then": [{"emit": "Alert"}]})
    assert changed_lines(RULES, added) == [
        "+   third:",
        "+     event: Reading",
        "+     then:",
        "+       - {emit: Alert}",
        "+ ",
    ]
    assert set_declaration(added, "rules", "third", None) == RULES


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "rules:\n",
        "rules: {}\n",
        "{}",
        "{name: x}",
        "name: x",
        "name: x\n---\nrules:\n",
        "---\n",
    ],
)
def test_a_first_declaration_finds_its_place(text):
    written = set_declaration(text, "rules", "r", {"event": "A"})
    assert value_of(written, "rules", "r") == {"event": "A"}
    assert all(kept in written for kept in re.findall("# .*|name: x", text))


def test_braces_that_grow_too_long_become_a_block():
    text = "patterns:\n  P:\n    nodes:\n      a: {event: A}\n"
    when = " or ".join(["level > 1"] * 10)
    written = set_declaration(text, "patterns", "P", {"nodes": {"a": {"event": "A", "when": when[:105]}}})
    assert written == f"patterns:\n  P:\n    nodes:\n      a:\n        event: A\n        when: {when[:105]}\n"


ANCHORED = "rules:\n  a: &usual {event: A, silence: 1h}\n  b:\n    <<: *usual\n    when: x\n"


def test_what_others_share_through_an_anchor_is_not_changed_behind_their_back():
    with pytest.raises(CannotMeet, match="anchor"):
        set_declaration(ANCHORED, "rules", "a", {"event": "B", "silence": "1h"})
    overridden = set_declaration(ANCHORED, "rules", "b", {"when": "x", "event": "A", "silence": "2h"})
    assert overridden == ANCHORED + "    silence: 2h\n"


def test_typed_yaml_keeps_its_comments():
    typed = declaration_text(RULES, find_declaration(RULES, "rules", "first"))
    assert set_declaration_text(RULES, "rules", "first", typed) == RULES
    written = set_declaration_text(RULES, "rules", "first", typed.replace("007'", "8' # raised"))
    assert changed_lines(RULES, written) == ["-     when: 'level > 007'", "+     when: 'level > 8' # raised"]


@pytest.mark.parametrize(
    "typed",
    ["other: {}", "first: {}\nsinks: {}", "first: [", "first: {}\n---\na: b", "first: *a", "first: [&a x, *a]", ""],
)
def test_typed_yaml_must_be_the_one_declaration(typed):
    with pytest.raises(CannotMeet):
        set_declaration_text(RULES, "rules", "first", typed)


AWKWARD = [
    "",
    " ",
    "a: b",
    "a #b",
    "[x]",
    "x, y",
    "- z",
    "it's",
    '"',
    "(",
    "*a",
    "&a",
    "null",
    "007",
    "é😀",
    "a\nb",
    "\t",
]
AWKWARD += ["\x85", "\u2028", "<<", "?", ":x", "x:", "---", "%", "a\\b", "=f(a, b)", "{", "|", "`a b`"]


def random_value(random, depth=0):
    kind, size = random.randrange(4) if depth < 2 else 0, random.randrange(3)
    if kind == 2:
        return [random_value(random, depth + 1) for _ in range(size)]
    if kind == 3:
        return {random_key(random): random_value(random, depth + 1) for _ in range(size)}
    return random.choice(AWKWARD)


def random_key(random):
    return random.choice([key for key in AWKWARD if key != "<<"])


def mutated(random, value):
    if isinstance(value, str) or not value or random.random() < 0.05:
        return random_value(random)
    pairs = list(value.items()) if isinstance(value, dict) else [("", inner) for inner in value]
    at, move = random.randrange(len(pairs)), random.randrange(8)
    if move == 0:
        del pairs[at : at + random.randint(1, 2)]
    elif move == 1:
        pairs.insert(at + random.randrange(2), (random_key(random), random_value(random)))
    elif move == 2:
        pairs[at] = random_key(random), pairs[at][1]
    else:
        pairs[at] = pairs[at][0], mutated(random, pairs[at][1])
    return dict(pairs) if isinstance(value, dict) else [inner for _, inner in pairs]


def as_the_loader_reads(text):
    problems = Problems()
    (root,) = document.parse(text, "file", problems)
    assert problems.in_order() == []
    return root


@pytest.mark.parametrize(
    "example", [*EXAMPLES, None], ids=lambda path: f"{path.parent.name}/{path.name}" if path else "odd"
)
def test_random_edits_mean_what_was_asked_and_touch_nothing_else(example):
    text = example.read_text() if example else RULES
    random = Random(text)
    for _ in range(15):
        if not (declared := list(declarations_in(text))):
            assert read_spans(text)
            break
        section, item = random.choice(declared)
        value = mutated(random, item.content.value)
        written = set_declaration(text, section, item.name, value)
        assert as_the_loader_reads(written)[section][item.name] == value
        assert written.startswith(text[: item.start])
        assert written.endswith(text[text.index("\n", item.content.end) + 1 :].lstrip("\n"))
        text = written


def test_typed_yaml_may_end_in_a_block_of_text():
    written = set_declaration_text(RULES, "rules", "second", "second:\n  description: |\n    R&D *only*\n")
    assert value_of(written, "rules", "second") == {"description": "R&D *only*\n"}
