"""Rejoinder gives the rows that a real Flink gave. `make flink FLINK=--record` renews the recording."""

import pytest

from tests.flink.auctions import generate
from tests.flink.questions import answer, questions
from tests.flink.real_flink import RECORDED_EVENTS, recorded, summary

EVENTS = generate(**RECORDED_EVENTS)


@pytest.mark.parametrize("question", questions(), ids=lambda question: question.name)
def test_the_rows_are_those_of_flink(question):
    rows = answer(question, EVENTS)
    assert rows
    assert summary(question, rows) == recorded()[question.name]


WITH_PROCESSING_TIME = "(SELECT *, PROCTIME() AS seen FROM bid)"


@pytest.mark.parametrize(
    ("name", "compared", "usual"),
    [
        ("q12", "TABLE bid, DESCRIPTOR(ts)", f"{WITH_PROCESSING_TIME}, DESCRIPTOR(seen)"),
        (
            "q13",
            "bid b JOIN labels FOR SYSTEM_TIME AS OF b.ts",
            f"{WITH_PROCESSING_TIME} b JOIN labels FOR SYSTEM_TIME AS OF b.seen",
        ),
        ("q14", "CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))", "count_char(extra, 'c')"),
    ],
)
def test_processing_time_and_an_own_function_give_the_same_rows(name, compared, usual):
    [question] = [one for one in questions() if one.name == name and compared in one.query]
    rows = answer(question._replace(query=question.query.replace(compared, usual)), EVENTS)
    assert summary(question, rows) == recorded()[name]
