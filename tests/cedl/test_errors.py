"""What `check` says of broken CEDL."""

import re
from pathlib import Path
from random import Random

import pytest

from rejoinder.model.problems import InvalidApplication
from tests.cedl.running import compile_texts, outputs
from tests.cedl.test_meaning import CASES, TYPES

# The place that the error must point at follows `»`.
ERRORS = {
    "composite X(k) { A(k) »SEQ B(k) }": "it needs a `within`",
    "composite X(k) { »TIMES(A(k), *) for k }": "would never close",
    "composite X(k) { A(k) SEQ B(k) »OR C(k) within 1 day }": "put brackets",
    "composite X(k) { A(k) »seq B(k) }": "did you mean `SEQ`?",
    "composite X(k) { »Moev(k) }": "did you mean `Move`?",
    "composite X(»key) { A(keys) }": "did you mean `keys`?",
    "composite X(k, »k) { A(k) }": "named twice",
    "composite X(k) { A(k, n, »m) }": "by position: A(k, n)",
    "composite X(k) { A(»int k) }": "A.k, which is optional<string>",
    "composite X(k) { A(»Strnig k) }": "did you mean `String`?",
    "composite X(k) { A(k) AND B(j, »k) within 1 day }": "`k` is long here, but text before",
    "composite X(k) { A(k, n) where n »= 1 }": "write `==`",
    "composite X(k) { A(k, size) where »sise > 1 }": "did you mean `size`?",
    "composite X(k) { A(k, n) where »n }": "condition",
    "composite X(k) { A(k, n) where »n(1) > 1 }": "has one value",
    "composite X(k) { TIMES(A(k, n), 2) for k where n(»3) > 1 within 1 day }": "from 1 to 2",
    "composite X(k) { TIMES(A(k, n), 2) for k where »n > avg(n) within 1 day }": "write `n(1)`",
    "composite X(k) { TIMES(A(k, n), 2) for k where »sum(k) > 1 within 1 day }": "needs numbers",
    "composite X(k) { TIMES(A(k), »0) for k within 1 day }": "a whole number from 1",
    "composite X(k) { TIMES(A(k), 2) for »j within 1 day }": "no parameter `j`",
    "composite X(k) { TIMES(A(k, n) OR B(k), 2) for »n within 1 day }": "name it in every branch",
    "composite X(k) { A(k) SEQ B(k) within 2 »months }": "count days or weeks",
    "composite X(k) { A(k) SEQ B(k) within »0 days }": "above zero",
    "composite X(k) { A(k) SEQ B(k) within »$least }": "`within` is duration",
    "composite X(k) »continous { A(k) }": "did you mean `continuous`?",
    "composite X(k) { A(k)»;": "ends too soon",
    "composite »A(k) { B(k) }": "defined twice",
    "event e(»b) {method after m(String a)};": "has no parameter `b`",
    "event e(a) {method »during m(String a)};": "`before` or `after`",
}
WARNINGS = {
    "composite X(k) { »TIMES(A(k), 2) for k }": "nothing bounds",
    "composite X(k) { (»TIMES(A(k), *) for k) SEQ B(k) within 1 day }": "no event can follow it",
    "composite X(k) { A(k) SEQ (»TIMES(B(k), *) for k within 2 days) within 1 day }": "closes too late",
    "composite X(to) { Move(»to) }": "stands for Move.from",
}


def problems_of(text):
    with pytest.raises(InvalidApplication) as caught:
        compile_texts(yaml=TYPES, cedl=text)
    return [problem for problem in caught.value.problems if problem.severity == "error"]


@pytest.mark.parametrize(("text", "said"), ERRORS.items())
def test_an_error_names_its_place_and_its_cause(text, said):
    (problem,) = problems_of("// shop\n" + text.replace("»", ""))
    assert (problem.place.line, problem.place.column) == (2, text.index("»") + 1)
    assert said in str(problem)


@pytest.mark.parametrize(("text", "said"), WARNINGS.items())
def test_a_warning_does_too(text, said):
    (problem,) = compile_texts(yaml=TYPES, cedl=text.replace("»", "")).warnings
    assert problem.place.column == text.index("»") + 1
    assert said in str(problem)


def test_all_errors_come_in_one_pass_and_none_follows_from_another():
    text = """composite X(k) { A(k) SEQ }
              composite Y(k) { X(k) SEQ Z(k) within 1 day }
              composite Z(j) { A(k) where m > 1 }"""
    assert [problem.place.line for problem in problems_of(text)] == [1, 3, 3]


@pytest.mark.parametrize(
    "body",
    [
        "(" * 3000 + "A(k)" + ")" * 3000,
        " SEQ ".join(["A(k)"] * 3000) + " within 1 day",
        "A(k, n) where " + "not " * 3000 + "n > 1",
    ],
    ids=["brackets", "chain", "condition"],
)
def test_endless_nesting_is_an_error(body):
    (problem,) = problems_of(f"composite X(k) {{ {body} }}")
    assert "nested more than" in problem.message


def test_the_deepest_nesting_that_is_allowed_runs():
    text = f"composite X(k) {{ {' SEQ '.join(['A(k)'] + ['B(k)'] * 99)} within 1 day }}"
    events = [(0, "A", ["x", 0]), *[(1, "B", ["x", 0])] * 99]
    assert len(outputs(compile_texts(yaml=TYPES, cedl=text), events, 10)) == 1


def test_mutated_text_is_refused_or_runs():
    texts = [re.findall(r"\w+|[<>!=]=|\S", "composite " + case[0]) for case in CASES.values()]
    words = sorted({word for text in texts for word in text} | {'"', "null", "1e999", "exists", "in", ":", "é", "."})
    events = [(at, "ABC"[at % 3], ["x", at]) for at in range(9)]
    random, accepted = Random(1), 0
    for _ in range(300):
        text = list(random.choice(texts))
        at = random.randrange(len(text))
        text[at : at + random.randrange(2)] = random.choices(random.choice([words, text]), k=random.randrange(2))
        try:
            compiled = compile_texts(yaml=TYPES, cedl=" ".join(text).replace("$ ", "$"))
        except InvalidApplication as error:
            assert any(problem.severity == "error" and problem.place.line for problem in error.problems), text
        else:
            outputs(compiled, events, 100)
            accepted += 1
    assert 30 < accepted < 270


def test_the_manuals_examples_compile_without_a_warning():
    examples = re.findall(r"```cedl\n(.*?)```", (Path(__file__).parents[2] / "docs/cedl.md").read_text(), re.S)
    assert [compile_texts(cedl=text).warnings for text in examples] == [[], []]
