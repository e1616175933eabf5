"""The application's own files: YAML 1.2, its limits, and the expressions that it breaks."""

from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from rejoinder.model import document
from rejoinder.model.problems import Mistake, Problems
from tests.formats.mutations import spoil_bytes


def parse(text):
    problems = Problems()
    documents = [document.plain(node) for node in document.parse(text, "app.yaml", problems)]
    return documents, problems.in_order()


def test_scalars_are_those_of_yaml_1_2():
    text = "[no, on, true, ~, 010, 0x10, 1e3, 12:30, 2026-01-01, '1', !!str 2]"
    assert parse(text) == ([["no", "on", True, None, 10, 16, 1000.0, "12:30", "2026-01-01", "1", "2"]], [])


def test_anchors_merge_and_a_key_written_twice_shows_both_places():
    assert parse("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")[0][0]["b"] == {"x": 1, "y": 3}
    (problem,) = parse("a: 1\nb: 2\na: 3")[1]
    assert (problem.message, str(problem.place), str(problem.also)) == (
        "`a` is defined twice",
        "app.yaml:3:1",
        "app.yaml:1:1",
    )


@pytest.mark.parametrize(
    ("line", "expression"),
    [
        ("text: {}", '="Late: " + job'),
        ("text: {}", '="Job #" + job + " # late"'),
        ("when: {}", '"a" == name'),
        ("when: {}", "`odd name` > 1"),
        ("with: {{a: {}, b: 1}}", "=least(a, b)"),
        ("with: {{a: {}}}", "=Alarms[server]"),
        ("node: {{event: A, when: {}}}", "status in ['a', 'b']"),
        ("cases: {{low: {}}}", "least(a, b) < 1"),
    ],
)
def test_a_broken_expression_is_reported_with_the_form_that_works(line, expression):
    documents, (problem,) = parse("first: 1\n" + line.format(expression))
    assert problem.message.startswith("YAML breaks this expression")
    assert (problem.place.line, problem.place.width) == (2, len(expression))
    assert parse("first: 1\n" + line.format(problem.hint.removeprefix("write "))) == (documents, [])


@pytest.mark.parametrize("text", ["when: a > 1  # why", "description: the user's own # note", "a: {b: it's, c: =f(x)}"])
def test_what_yaml_reads_whole_is_left_alone(text):
    assert parse(text)[1] == []


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "more than 100,000 values",
        ),
        ("&a [*a]", "no finished anchor `&a`"),
        ("[" * 500 + "]" * 500, "nested more than 64 deep"),
        ("a:\n\tb: 1", "indent with spaces, not tabs"),
        ("a: {url: ${env:URL}}", 'write "${…}" in quotes'),
        ("a: \0", "a control character"),
        ('a: "\\U99999999"', "escape or the `%YAML` version is out of range"),
        ("a:\xa01\nb: 2", "a no-break space here\n  --> app.yaml:1:3"),
    ],
    ids=range(8),
)
def test_what_is_refused(text, error):
    with pytest.raises(Mistake) as raised:
        parse(text)
    assert error in str(raised.value.problem)


def test_a_missing_value_is_placed_at_its_key():
    (root,) = document.parse("a:\n\nb: 1", "app.yaml", Problems())
    assert str(root["a"].place) == "app.yaml:1:1"


def test_a_spoilt_file_gives_only_errors_with_places():
    text = (Path(__file__).parents[2] / "topologies/order-deadlines/app.yaml").read_bytes()[-700:].partition(b"\n")[2]
    random, lines = Random(1), set()
    for _ in range(150):
        try:
            with suppress(UnicodeError):
                parse(spoil_bytes(random, text).decode())
        except Mistake as mistake:
            lines.add(mistake.problem.place.line)
    assert min(lines) > 0
