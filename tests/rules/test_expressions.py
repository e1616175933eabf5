"""Values and types of expressions. The tables of docs/expressions.md are tests too."""

import json

import pytest

from tests.commands import on_folder, responses, run

SCHEMA = {
    "type": "record",
    "name": "Odd",
    "fields": [
        {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["OPEN", "SHUT"]}},
        {"name": "either", "type": ["null", "long", "string"]},
        {
            "name": "pay",
            "type": [
                {"type": "record", "name": "Card", "fields": [{"name": "digits", "type": "string"}]},
                {"type": "record", "name": "Cash", "fields": [{"name": "notes", "type": "int"}]},
            ],
        },
    ],
}
TYPES = """
events:
  Line: {fields: {sku: string, qty: int}}
  In:
    fields:
      n: long
      none: optional<long>
      x: double
      price: decimal(12,2)
      at: timestamp
      day: date
      text: string
      lines: list<Line>
      gaps: list<optional<long>>
      tags: map<string>
      odd: Odd
      odd name: int
  Out: {fields: {text: optional<string>}}
params:
  rate: {type: "decimal(4,3)", default: 0.075}
"""
DATA = {
    "n": 7,
    "x": 0.1,
    "price": "19.99",
    "at": "2026-03-01T10:00:00Z",
    "day": "2026-03-01",
    "text": "it's",
    "lines": [{"sku": "a", "qty": 2}, {"sku": "b", "qty": 5}],
    "gaps": [1, None],
    "tags": {"env": "prod"},
    "odd": {"state": "OPEN", "either": 4, "pay": {"notes": 3}},
    "odd name": 1,
}
VALUES = {
    """top(lines, 1, "qty")[0].sku + sort(lines, [-l.qty for l in lines])[1].sku""": "ba",
    "sort(gaps)[0] + len(map_keys(tags) + map_values(tags))": "3",
    'in_cidr("::ffff:a01:203", "10.0.0.0/8") and in_cidr("10.1.2.3", "::ffff:10.0.0.0/104")': "true",
    'in_cidr("::ffff:11.1.2.3", "10.0.0.0/8") or in_cidr("::1", "0.0.0.0/0") or in_cidr("10.1.2.3", "::/0")': "false",
    'in_cidr(text, "10.0.0.0/8")': None,
    'extract(text, "(x)")': None,
    "len(top(gaps, 5)) + len(top(gaps, -1)) + top(gaps, 1)[0] + bottom(gaps, 1)[0]": "4",
    "median([price, price + 0.01])": "19.995",
    "median([1m, 2m])": "1m30s",
    "price * 3 + 0.03": "60.00",
    "price * $rate": "1.49925",
    "price + 0.1 + 0.2 == 20.29": "true",
    "x + 0.2 == 0.3": "false",
    "-price": "-19.99",
    "price / 0": None,
    "n / 0": None,
    "n % 0": None,
    "n * 9223372036854775807": "64563604257983430649",
    "none + 1": None,
    "none > 1 and false": "false",
    "none > 1 and true": None,
    "not none > 1": None,
    "if none > 1 then 1 else 2.5": "2.5",
    "none in [1, 2]": None,
    "2 in gaps": None,
    "1 in gaps": "true",
    "n in [7.0, 8]": "true",
    'text in ["it\'s"]': "true",
    '"env" in tags and tags["env"] == tags.env': "true",
    'tags["other"]': None,
    "lines[1].sku + lines[-2].sku": "ba",
    "lines[2].sku": None,
    "sum(l.qty * price for l in lines if l.qty > 2)": "99.95",
    "[sum(a.qty * b.qty for b in lines) for a in lines]": "[14, 35]",
    "max(l.qty for l in lines if false)": None,
    "sum(gaps) + count(gaps)": "2",
    "at - day": "10h",
    'at > "2026-03-01T09:00:00Z"': "true",
    "at + 90m": "2026-03-01T11:30:00Z",
    "(at - time()) / 30m": "20.0",
    "type() + id()": "Ine1",
    "`odd name` + 1": "2",
    'odd.state == "OPEN"': "true",
    "odd.either + 1": "5",
    'odd.either == "4"': None,
    "odd.pay.notes": "3",
    "odd.pay.digits": None,
    "nullif(price * 1, 19.99)": None,
    "nullif(n + 1, nullif(n + 2, none))": "8",
    "nullif(" * 30 + "n" + ", 1)" * 30: "7",
    'like(text + "%", "it_s!%", "!")': "true",
    "substring(text, 2, -1)": None,
    "ln(0)": None,
    'e"{0} {n} %s \\\\ \\"; raise" + text': "{0} {n} %s \\ \"; raiseit's",
}
MISTAKES = {
    "n + true": "`+` does not work on long and boolean",
    "text > 1": "cannot compare text and long",
    "at + 5": "a duration needs a unit",
    "lines.sku": "list<Line> has no attribute `sku`",
    "lines[0].skus": "did you mean `sku`?",
    "lenght(text)": "there is no function `lenght`",
    "lower(text, 1)": "`lower` takes 1 argument, not 2",
    'matches(text, "(")': "`matches` cannot use `(`",
    'like(text, "a!", "!")': "it ends with its escape character",
    'hour(at, "Mars/Base")': "`hour` cannot use `Mars/Base`",
    'odd.state == "OPNE"': "did you mean `OPEN`?",
    "$rat": "did you mean `$rate`?",
    "rate": "did you mean `$rate`?",
    "if n then 1 else 2": "a condition must be true or false",
    "count(In)": "a session aggregate cannot be used here",
    "text.__class__": "text has no attribute `__class__`",
    '__import__("os")': "there is no function `__import__`",
    "Total[n]": "there is no business object `Total`",
}
FILES = {"odd.avsc": json.dumps(SCHEMA)}


def application(expressions):
    steps = [{"emit": "Out", "with": {"text": f"=string({expression})"}} for expression in expressions]
    return f"{TYPES}rules:\n  show: {{event: In, then: {json.dumps(steps)}}}\n"


def test_values():
    found = responses(application(VALUES), [("0s", "In", DATA)], files=FILES)
    assert dict(zip(VALUES, (text for _, _, text in found), strict=True)) == VALUES


@pytest.mark.parametrize(("expression", "message"), MISTAKES.items())
def test_mistakes(expression, message):
    done = on_folder("check", application([expression]), files=FILES)
    assert done.status == 2
    assert message in done.err


@pytest.mark.parametrize(
    ("kind", "expression", "reason"),
    [
        ("long", "none", "`value` is null"),
        ("int", "n * 1000000000", "`value` overflows int"),
        ("double", "x * 1e308 * 1e308", "`value` overflows double"),
        ("decimal(3,2)", "price", "`value`: the number overflows"),
        ("timestamp", "at + 500000w", "`value` overflows timestamp"),
        ("list<long>", "gaps", "`value` is null"),
        ("uuid", "text", "`value`: "),
    ],
)
def test_a_value_that_does_not_fit_is_a_dead_letter_and_the_other_steps_run(kind, expression, reason):
    text = TYPES.replace("  Out:", f'  Tight: {{fields: {{value: "{kind}"}}}}\n  Out:')
    text += f'rules:\n  tight: {{event: In, then: [{{emit: Tight, with: {{value: "={expression}"}}}}, {{emit: Out}}]}}'
    done = run(text, [("0s", "In", DATA)], files=FILES)
    assert (done.status, [envelope["type"] for envelope in done.envelopes]) == (1, ["Out"])
    assert f"rule tight, on the event e1: cannot emit Tight: {reason}" in done.err


def test_literals_take_the_type_of_their_attribute():
    text = """
    events:
      Go: {fields: {n: long}}
      Line: {fields: {sku: string, qty: {type: int, default: 1}}}
      Out: {fields: {code: string, price: "decimal(6,2)", wait: duration, lines: list<Line>, tags: map<long>}}
    rules:
      go:
        pattern:
          nodes:
            go: {event: Go}
            done: {signal: {code: 007, price: 1.10, wait: 90s}, after: go}
        then: [{emit: Out, with: {lines: [{sku: no}, {sku: b, qty: =go.n}], tags: {a: =go.n + 1}}}]
    """
    lines = [{"sku": "no", "qty": 1}, {"sku": "b", "qty": 2}]
    assert responses(text, [("0s", "Go", {"n": 2})]) == [(0, "Out", "007", "1.10", 90, lines, {"a": 3})]
