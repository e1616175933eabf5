"""Files as people save them."""

import gzip
import json
import re
from random import Random

import pytest

from rejoinder.formats.files.blocks import Listener
from rejoinder.formats.files.reading import file_inputs
from rejoinder.formats.files.sorting import sort_files
from rejoinder.model.problems import Mistake
from tests.formats.topics import NEW_YEAR, Topic

APP = """
events: {Sale: {fields: {shopId: string, amount: double, note: optional<string>}}}
sources: {s: {topic: s, type: Sale, time: at, MORE}}
"""
SALES = [
    (NEW_YEAR, {"shopId": "NA", "amount": 1234.5, "note": "Größe"}),
    ("2026-01-02T00:00:00Z", {"shopId": "007", "amount": -7.0, "note": None}),
]
CSV = "shopId,amount,note,at\nNA,1234.5,Größe,2026-01-01\n007,-7,,2026-01-02\n"
RECORDS = [data | {"at": at} for at, data in SALES]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
XML = (
    '<r><s shopId="NA" amount="1234.5" note="Größe" at="2026-01-01"/><s shopId="007" amount="-7" at="2026-01-02"/></r>'
)


@pytest.fixture
def read(tmp_path):
    def read_file(content, app=APP, more="", encoding=None):
        events, problems = Topic(app.replace("MORE", more)).read_file(tmp_path / "export", content, encoding)
        return [(event["time"], event["data"]) for event in events], problems

    return read_file


SAVED = {
    "as it is": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32 unmarked": lambda text: text.encode("utf-32-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line break": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "end-of-file mark": lambda text: text + "\x1a",
}
FORMS = {"csv": CSV, "lines": LINES, "array": json.dumps(RECORDS, indent=2, ensure_ascii=False), "xml": XML}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("saved", SAVED)
def test_every_form_however_it_is_saved(read, form, saved):
    content, encoding = SAVED[saved](FORMS[form]), None
    if saved == "windows-1252" and form in ("lines", "array"):  # JSON is Unicode, on a topic too
        assert "`note`: expected text in UTF-8" in read(content)[1][0]
        encoding = saved
    assert read(content, encoding=encoding) == (SALES, [])


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", "\t"),
        CSV.replace(",", "|"),
        CSV.replace(",", ", "),
        CSV.replace(",", "  ,\t").replace("\n", " \n"),
        CSV.replace("NA,", ' "NA" ,').replace("007", "\xa0007 "),
        CSV.replace("007", "shopId ,amount,note,at\n007"),
        CSV.replace(",", ";").replace("1234.5", "1.234,50"),
        CSV.replace("1234.5", '"1,234.5"').replace("-7", "\u22127"),
        CSV.replace("shopId,amount,note,at", " Shop ID ,AMOUNT,Note,At"),
        CSV.replace("\n", ",,\n"),
        'Sales, "January\n,,,\n' + CSV + ",,,\n",
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace("007", "shopId,amount,note,at\n007"),
        CSV.replace("007", "\ufeffshopId,amount,note,at\n007"),
        CSV.replace("\nNA", "\n1,NA").replace("\n007", "\n2,007"),
        json.dumps(RECORDS),
        "\n".join(json.dumps(record, indent=1) for record in RECORDS),
        LINES.replace("\n", ",\n"),
        LINES.replace("\n", "\n\ufeff", 1),
    ],
)
def test_layouts(read, text):
    assert read(text) == (SALES, [])


def test_columns_name_those_of_a_file_without_a_header(read):
    for text in (CSV.partition("\n")[2], CSV, 'NA  1234.5 Größe 2026-01-01\n007 -7 "" 2026-01-02'):
        assert read(text, more="columns: [shopId, amount, note, at]") == (SALES, [])


def test_blanks_inside_quotes_stay(read):
    events, _ = read('shopId,amount,note,at\n" a, ""b"" " , 1, c d ,2026-01-01\ne ,1,"f \n g",2026-01-01')
    assert [(data["shopId"], data["note"]) for _, data in events] == [(' a, "b" ', "c d"), ("e", "f \n g")]


def test_files_that_were_joined_or_rotated(read, tmp_path):
    events, problems = read(CSV.encode() + CSV.encode("cp1252"))
    assert (events[::2], events[1::2], problems) == (SALES, SALES, [])
    events, problems = Topic(APP.replace("MORE", "")).read_file(tmp_path / "a.jsonl", "\0" * 99 + LINES)
    assert (len(events), problems) == (2, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV + "Total,1227.5,,\n", "4: this is a totals row, not a record"),
        (CSV + ",1227.5,Summe:,\n", "4: this is a totals row, not a record"),
        (CSV.replace("\nNA", "\n,[EUR],m/s2,UTC\nNA"), "2: this is a row of units or a second header"),
        (CSV + "1.23457E+15,1,,2026-01-01\n", "4: `shopId`: a spreadsheet has rounded this id to 1.23457E+15"),
    ],
    ids=range(4),
)
def test_what_spreadsheets_leave_is_named(read, text, cause):
    events, [problem] = read(text)
    assert (events, problem[: len(cause)]) == (SALES, cause)


def test_only_ids_count_as_rounded(read):
    app = APP.replace("shopId: string", "shopId: long")
    assert "has rounded this id" in read("shopId;amount;at\n1,23457E+15;1;2026-01-01", app)[1][0]
    events, _ = read("shopId,amount,at\n1.5E+3,1.23457E+15,2026-01-01", app)
    assert events[0][1] == {"shopId": 1500, "amount": 1.23457e15, "note": None}


def test_an_encoding_can_be_named(read):
    assert read(CSV.replace("Größe", "Мир").encode("cp1251"), encoding="cp1251")[0][0][1]["note"] == "Мир"


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("boolean", "TRUE", True),
        ("boolean", "no", False),
        ("int", "7.0", 7),
        ("long", "1 234 567", 1234567),
        ("double", "1,5E+3", 1500),
        ("decimal(8,2)", "0,1", "0.10"),
        ("double", "(1,234.50)", -1234.5),
        ("double", "12,25-", -12.25),
        ("int", "\uff11\uff12", 12),
        ("duration", "1:30:00", 5400),
        ("date", "25.03.2026", "2026-03-25"),
        ("timestamp", "3/25/2026 1:05 PM", "2026-03-25T13:05:00Z"),
        ("list<string>", "['a', 'b']", ["a", "b"]),
        ("list<int>", " ", []),
        ("list<int>", "['1', '', 2]", [1, 2]),
        ("optional<string>", "null", "null"),
    ],
)
def test_cells_become_the_attributes_type(read, kind, cell, value):
    app = APP.replace("shopId: string, amount: double, note: optional<string>", f"v: '{kind}'")
    assert read(f"at\tv\n2026-01-01\t{cell}\n", app) == ([(NEW_YEAR, {"v": value})], [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,much,,2026-01-01", "`amount`: expected a number, found 'much'"),
        ("a,,,2026-01-01", "`amount`: empty, and double is required"),
        ("a,1", "`at`: missing, and it should hold the event's time"),
        ("a,1,5,,2026-01-01", "the row has 5 cells, not 4; one that holds the delimiter needs quotes"),
        ('a,1,"open,2026-01-01', "a quote in this row is not closed"),
        ("a,1," + "x" * 1_000_001 + ",2026-01-01", "the record is larger than 1,000,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_row_spoils_no_other(read, row, cause):
    assert read(CSV.replace("007", row + "\n007")) == (SALES, [f"3: {cause}"])


def test_lines_are_counted_through_cells_that_hold_line_breaks(read):
    events, problems = read('shopId,amount,note,at\na,1,"two\nlines",2026-01-01\nb,x,,2026-01-01\n')
    assert (events[0][1]["note"], problems[0][:2]) == ("two\nlines", "4:")


def test_a_number_that_could_be_read_in_two_ways_is_not_guessed(read):
    head = 'shopId,amount,at\na,"1,234",2026-01-01\n'
    assert "could have a decimal comma or a thousands separator" in read(head)[1][0]
    assert read(head + 'b,"2,5",2026-01-02')[0][0][1]["amount"] == 1.234
    assert read(head + "b,2.5,2026-01-02")[0][0][1]["amount"] == 1234


def test_the_order_of_day_and_month_needs_evidence(read):
    app = APP.replace("shopId: string, amount: double, note: optional<string>", "due: date")

    def due(text, app=app):
        events, problems = read("at,due\n" + text, app)
        return problems[0].partition(";")[0] if problems else events[0][1]["due"]

    assert due("2026-01-01,02/03/2026") == "2: `due`: '02/03/2026' could be day-first or month-first"
    assert due("2026-01-01,02/03/2026\n2026-01-01,25/03/2026") == "2026-03-02"
    assert due("2026-01-01,02/03/2026\n2026-01-01,3/25/2026") == "2026-02-03"
    assert (
        due("01.01.2026,02.03.2026", app.replace("time: at", "time: {field: at, format: '%d.%m.%Y'}")) == "2026-03-02"
    )
    assert due("02/03/2026,2026-01-01\n25/03/2026,2026-01-01").startswith("2: `at`: '02/03/2026' could be day-first")


@pytest.mark.parametrize("bad", ['{"shopId": "a",', "words", '{"note": "' + "x" * 1_100_000 + '"}'], ids=range(3))
@pytest.mark.parametrize("line", [0, 1, 2])
def test_a_bad_line_of_json_spoils_no_other(read, bad, line):
    lines = LINES.splitlines()
    events, problems = read("\n".join([*lines[:line], bad, *lines[line:]]))
    assert (events, [problem[:2] for problem in problems]) == (SALES, [f"{line + 1}:"])


def test_a_file_that_is_cut_short_gives_what_it_has_and_says_so(read):
    events, problems = read(FORMS["array"][:-20])
    assert (events, problems) == (
        SALES[:1],
        ["8: cannot read the rest of the file: a bracket or a quote in this record is not closed"],
    )
    events, problems = read(gzip.compress(LINES.encode())[:-8])
    assert (events, problems) == (SALES, ["3: cannot read the rest of the file: its gzip data ends too soon"])


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (CSV.replace("amount", "amuont"), "there is no column `amount`(?s:.*)did you mean `amuont`"),
        (CSV.replace("note", "amount"), "columns 2 and 3 are both called `amount`"),
        (CSV.partition("\n")[2], "for a file without a header, give the source `columns`"),
        (b"PK\3\4...", "spreadsheet(?s:.*)save it as CSV"),
        (b"\x7fELF" + bytes(range(256)), "this is not JSON Lines, a JSON array, CSV, XML, an Avro container or"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_is_one_error(read, content, error):
    with pytest.raises(Mistake) as raised:
        read(content)
    assert re.search(error, str(raised.value.problem))


@pytest.mark.parametrize("content", ["", "\n", "[]", "<r/>", "shopId,amount,at\n"])
def test_a_file_without_records(read, content):
    assert read(content) == ([], [])


@pytest.mark.parametrize("distinct_times", [1, 7, 10**6])
def test_sorting_on_disk_gives_time_then_file_then_line(tmp_path, distinct_times):
    source = Topic(APP.replace("MORE", "").replace("double", "'decimal(9,2)'")).source
    random, paths = Random(distinct_times), [tmp_path / "b.csv", tmp_path / "a.csv"]
    for path in paths:
        rows = (f"s,{n}.5,{1_767_225_600 + random.randrange(distinct_times)}\n" for n in range(7000))
        path.write_text("shopId,amount,at\n" + "".join(rows))

    def sort(most_events):
        blocks = sort_files(file_inputs([(str(path), source) for path in paths], Listener()), most_events)
        return [(event[1], origin, *event) for block in blocks for event, origin in zip(*block, strict=True)]

    on_disk = sort(1000)
    assert len(on_disk) == 14_000
    assert on_disk == sorted(on_disk) == sort(10**6)
