"""The examples of docs/dura.md are one application, and fail as the page says."""

import re
from pathlib import Path

from tests.dura.harness import compiled, errors

PAGE = (Path(__file__).parents[2] / "docs" / "dura.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.S)


def test_the_examples_pass_their_checks():
    assert compiled("".join(blocks("dura")), blocks("yaml")[0]).warnings == []


def test_a_second_less_is_refuted():
    (problem,) = errors(blocks("dura")[0].replace("<= 30 sec", "<= 29 sec"), blocks("yaml")[0])
    assert problem.message in blocks("text")[0] and "= never  init(" in problem.hint
