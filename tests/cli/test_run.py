"""`rejoinder run`."""

import gc
import gzip
import io
import json
import os
import shlex
import subprocess
import sys

import pytest

from rejoinder.cli.main import main
from rejoinder.local import summary

APP = """
time: {lateness: 5s}
events:
  Ordered: {fields: {order: int}}
  Shipped: {fields: {order: int}}
  Delayed: {fields: {order: int}}
  Seen: {fields: {order: int}}
correlations:
  Order: {match: {Ordered: order, Shipped: order}, expire: 1d}
rules:
  delay:
    pattern:
      correlation: Order
      nodes:
        ordered: {event: Ordered}
        shipped: {event: Shipped}
        wait: {timer: 10s, start: ordered, stop: shipped}
        delayed: {signal: {order: =ordered.order}, after: wait}
    then: [{emit: Delayed}]
  see: {event: Shipped, then: [{emit: Seen}]}
"""
SOURCES = """
sources:
  shop: {topic: shop, type_from: what, types: {order: Ordered}, time: when}
  depot: {topic: depot, format: xml, type: Shipped, time: '@at'}
"""


def at(seconds):
    return f"2026-01-01T00:{seconds // 60:02}:{seconds % 60:02}Z"


def lines(*events):
    return "".join(json.dumps({"type": kind, "time": at(t), "data": {"order": n}}) + "\n" for t, kind, n in events)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the exit status, the responses as (second, type, order), and standard error."""

    def run_on(files, *arguments, app=APP, stdin=b""):
        (tmp_path / "app").mkdir(exist_ok=True)
        for name, text in (files | {"app/app.yaml": app}).items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["rejoinder", "run", "app", *arguments])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as end:
            main()
        output, errors = capsys.readouterr()
        seconds = {at(second): second for second in range(3600)}
        envelopes = map(json.loads, output.splitlines())
        return end.value.code, [(seconds[e["time"]], e["type"], e["data"]["order"]) for e in envelopes], errors

    monkeypatch.chdir(tmp_path)
    thresholds = gc.get_threshold()
    yield run_on
    gc.unfreeze()
    gc.set_threshold(*thresholds)


def test_files_are_sorted_by_time_then_file_then_line_and_summed_up(run):
    files = {
        "b": lines((20, "Shipped", 3), (20, "Shipped", 2), (0, "Ordered", 1)),
        "a": lines((20, "Shipped", 1), (15, "Ordered", 4)),
    }
    status, responses, errors = run(files, "b", "a")
    assert (status, responses) == (0, [(10, "Delayed", 1), (20, "Seen", 3), (20, "Seen", 2), (20, "Seen", 1)])
    assert errors.splitlines() == [
        f"5 events, from {at(0)} to {at(20)}",
        "4 responses",
        "  delay  1",
        "  see    3",
        "1 timer still pending; `--until +DURATION` runs time on",
    ]


@pytest.mark.parametrize(
    ("until", "fired"),
    [([], 1), (["--until", "+9s"], 1), (["--until", "+10s"], 2), (["--until", at(20)], 2), (["--until", "now"], 2)],
)
def test_time_stops_after_what_is_due_at_the_last_event_or_at_until(run, until, fired):
    _, responses, _ = run({"a": lines((0, "Ordered", 1), (10, "Ordered", 2))}, "a", *until)
    assert responses == [(10, "Delayed", 1), (20, "Delayed", 2)][:fired]


def test_as_arrived_handles_a_late_event_at_its_files_time(run):
    files = {"a": lines((0, "Ordered", 1), (30, "Shipped", 2), (27, "Shipped", 3), (9, "Shipped", 1))}
    status, responses, errors = run(files, "a", "--as-arrived")
    assert (status, responses) == (0, [(10, "Delayed", 1), (25, "Seen", 1), (27, "Seen", 3), (30, "Seen", 2)])
    assert "  1 late\n" in errors
    status, _, errors = run(files, "a", "--as-arrived", app=APP + "sources: {s: {topic: s, late: dead-letter}}")
    assert (status, errors.count("dead letter: a:4: it is late")) == (1, 1)


def test_each_dead_letter_has_its_file_line_and_cause_and_the_rest_go_on(run):
    text = (
        lines((1, "Shipped", "\x1b[2J"), (2, "Shipped", 2)) + "{\n" + lines((3, "Shipped", 3)).replace("2026", "2226")
    )
    status, responses, errors = run({"a": text}, "a")
    assert (status, responses) == (1, [(2, "Seen", 2)])
    assert [line[:56] for line in errors.splitlines() if "dead letter" in line] == [
        "dead letter: a:1: `order`: expected a whole number, foun",
        "dead letter: a:3: not JSON: expecting property name encl",
        "dead letter: a:4: its time 2226-01-01T00:00:03Z is more ",
        "3 dead letters",
    ]
    assert "\x1b" not in errors


def test_standard_input_holds_a_sources_records_in_any_form(run):
    table = gzip.compress(f"What;Order;When\norder;1;{at(0)}\nview;;{at(1)}\n".encode())
    status, responses, errors = run({}, "-", "--source", "shop", "--until", "+1m", app=APP + SOURCES, stdin=table)
    assert (status, responses) == (0, [(10, "Delayed", 1)])
    assert "1 record skipped" in errors


@pytest.mark.parametrize("options", [[], ["--as-arrived"]])
def test_each_file_may_name_its_source(run, options):
    files = {
        "a": f"what,order,when\norder,1,{at(0)}\norder,2,{at(1)}\n",
        "b": f'<r><s order="1" at="{at(5)}"/><s order="2" at="{at(12)}"/></r>',
    }
    _, responses, _ = run(files, "shop=a", "depot=b", *options, app=APP + SOURCES)
    assert responses == [(5, "Seen", 1), (11, "Delayed", 2), (12, "Seen", 2)]


def test_a_table_without_times_is_there_before_the_first_event(run):
    app = """
events: {Paid: {fields: {card: string}}, Refused: {fields: {order: int}}}
entities: {Block: {key: {card: string}, attributes: {case: {type: int, initial: 0}}}}
sources:
  a: {topic: a, type: Paid, time: at}
  z: {topic: z, table: Block}
rules:
  refuse: {event: Paid, when: 'exists(Block[card])', then: [{emit: Refused, with: {order: '=Block[card].case'}}]}
"""
    files = {"paid": f"card,at\nx,{at(1)}\ny,{at(2)}\n", "blocks": "card,case\nx,7\n"}
    assert run(files, "a=paid", "z=blocks", app=app)[:2] == (0, [(1, "Refused", 7)])


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["a", "b"], "there is no such file\n  --> b"),
        (["a", "--source", "shp"], "there is no source `shp`; did you mean `shop`?"),
        (["a", "--until", "soon"], "--until takes a time"),
        (["a", "--encoding", "base64"], "`base64` is not a text encoding"),
        (["a", "table"], "for a source's own records, add `--source NAME`"),
    ],
)
def test_a_run_that_cannot_start_prints_no_response(run, arguments, error):
    files = {"a": lines((1, "Shipped", 1)), "table": "what,order,when\n"}
    status, responses, errors = run(files, *arguments, app=APP + SOURCES)
    assert (status, responses) == (2, [])
    assert error in errors


def test_records_that_are_no_envelopes_bring_a_hint(run):
    status, _, errors = run({"a": '{"what": "order"}'}, "a", app=APP + SOURCES)
    assert status == 1
    assert errors.endswith("note: a: it was read as envelopes; for a source's own records, add `--source NAME`\n")


def test_a_pipe_in_any_locale_whose_reader_leaves_early(tmp_path):
    (tmp_path / "app.yaml").write_text(APP.replace("order: int", "order: string"))
    (tmp_path / "a").write_text(lines((1, "Shipped", "é")) * 5000)
    command = f"cat a | {shlex.quote(sys.executable)} -m rejoinder run . - | head -n 1"
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(command, shell=True, cwd=tmp_path, env=os.environ | locale, capture_output=True)
    assert json.loads(done.stdout)["data"] == {"order": "é"}
    assert b"error" not in done.stderr.lower()


def test_a_long_run_shows_progress(monkeypatch):
    stream, seconds = io.StringIO(), [0]
    monkeypatch.setattr(summary.time, "monotonic", lambda: seconds[0])
    shown = summary.Summary(stream, [])
    for seconds[0] in range(25):
        shown.progress(f"after {seconds[0]}", seconds[0] / 25)
    assert stream.getvalue() == "after 10 (40%)\nafter 20 (80%)\n"
