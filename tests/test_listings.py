"""What `plan --code` prints can be read, and does what the compiled code does."""

import ast
import json
import re
from pathlib import Path

import pytest

from rejoinder.expressions import code
from tests.commands import on_folder, rejoinder, responses

EXAMPLES = [path for path in sorted((Path(__file__).parents[1] / "topologies").iterdir()) if path.is_dir()]


@pytest.fixture
def listings_run(monkeypatch):
    def bind(generated, wires=None):
        names = {}
        exec(str(generated), names)
        return names["make"](list(generated.constants.values()), [make(wires) for make in generated.wires.values()])

    monkeypatch.setattr(code.Generated, "bind", bind)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_passes_its_tests_when_the_listings_run(example, listings_run):
    done = rejoinder("test", example)
    assert done.status == 0, done.out + done.err


def test_rules_nodes_and_attributes_have_their_names():
    text = """
    events: {Ordered: {fields: {id: string, amount: long}}, Unpaid: {fields: {}}}
    correlations: {Order: {match: {Ordered: id}, expire: 1d}}
    rules:
      chase:
        pattern:
          correlation: Order
          nodes:
            large: {event: Ordered, when: amount > 100}
            patience: {timer: 5m, start: large}
            late: {signal: {}, after: patience.fired}
        then: [{emit: Unpaid}]
    """
    listing = on_folder("plan", text, "--code").out
    for part in ("# rule chase", "# node large", "event[ORDERED_AMOUNT] > 100", "slots[PATIENCE_RUNNING]"):
        assert part in listing
    assert "    patience_5m = 300000000\n" in listing
    assert not re.search(r"\b[a-z]+_\d+\b|\b(slots|event|item|session)\[\d", listing)


@pytest.mark.parametrize("name", ["x'); import os; ('\"{}", "x\nimport os\x03\x01 slots[0]", "now", "größe²", "if"])
def test_names_are_never_source_text(name, monkeypatch, request):
    rule = {"nodes": {name: {"event": "Go", "cases": {name: f"`{name}` > 0"}}, "s": {"signal": {}, "after": name}}}
    events = {"Go": {"fields": {name: "long"}}, "Out": {"fields": {}}}
    text = json.dumps({"events": events, "rules": {name: {"pattern": rule, "then": [{"emit": "Out"}]}}})
    compiled, factory = [], code._factory
    monkeypatch.setattr(code, "_factory", lambda source: compiled.append(source) or factory(source))
    assert responses(text, [("0s", "Go", {name: 1})]) == [(0, "Out")]
    assert compiled
    assert not any("import" in source or "größe" in source for source in compiled)
    listing = ast.parse(on_folder("plan", text, "--code").out)
    assert not any(isinstance(node, ast.Import) for node in ast.walk(listing))
    request.getfixturevalue("listings_run")
    assert responses(text, [("0s", "Go", {name: 1})]) == [(0, "Out")]
