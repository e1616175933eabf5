"""Python services, knowledge, and kinds of business object that plug in."""

import pytest

from tests.commands import on_folder, responses, run

EVENTS = """
events:
  Login: {fields: {user: string, city: string}}
  Count: {fields: {user: string, n: long}}
"""
CODE = """
def count(event, memory):
    memory["n"] = memory.get("n", 0) + 1
    if event["data"]["city"] == "boom":
        raise KeyError("no such city")
    if event["data"]["city"] == "wrong":
        return {"type": "Count", "data": {"user": "u", "n": "many"}}
    return [{"type": "Count", "data": {"user": event["data"]["user"], "n": memory["n"]}}]

def canonical(city):
    return {"wien": "vienna", "vienna": "vienna"}[city.lower()]
"""
PLUG_IN = """
from rejoinder.plugins import ObjectDefinition

def define(settings):
    if not isinstance(size := settings.get("size"), int):
        raise ValueError("`size` must be a whole number")

    def apply(state, operation, argument, time):
        if not argument:
            raise ValueError("nothing to push")
        latest = [*(state or ()), argument][-size:]
        return latest, [latest]

    return ObjectDefinition(attributes={"value": ("list<string>", [])}, operations={"push": "string"}, apply=apply)
"""


def logins(*cities):
    return [(f"{at}s", "Login", {"user": "u", "city": city}) for at, city in enumerate(cities)]


def test_a_service_remembers_for_its_session_and_a_failed_call_changes_nothing():
    text = f"""{EVENTS}
correlations:
  User: {{match: {{Login: user}}, expire: 10s}}
services:
  counter: {{python: "counting:count", takes: [Login], emits: [Count], correlation: User}}
"""
    events = [*logins("a", "boom", "wrong", "a"), ("1m", "Login", {"user": "u", "city": "a"})]
    done = run(text, events, files={"counting.py": CODE})
    assert [envelope["data"]["n"] for envelope in done.envelopes] == [1, 2, 1]
    assert "rule counter, on the event e2: KeyError: 'no such city'" in done.err
    assert "on the event e3: `n`: expected a whole number" in done.err


@pytest.mark.parametrize(
    "knowledge", ["file: cities.csv", "python: 'counting:canonical'", "synonyms: [[Vienna, Wien]]"]
)
def test_knowledge_links_keys_that_mean_the_same(knowledge):
    text = f"""{EVENTS}
knowledge:
  Cities: {{{knowledge}}}
correlations:
  City: {{match: {{Login: city}}, knowledge: Cities, expire: 1h}}
rules:
  count: {{event: Login, correlation: City, then: [{{emit: Count, with: {{n: =count(Login)}}}}]}}
"""
    files = {"counting.py": CODE, "cities.csv": "Vienna;Bécs\nBécs;Wien\n"}
    assert [n for *_, n in responses(text, logins("Wien", "Vienna"), files=files)] == [1, 2]
    if "python" in knowledge:
        assert "the knowledge Cities failed: KeyError" in run(text, logins("Graz"), files=files).err


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Installed as a package would be."""
    (tmp_path / "latest_values.py").write_text(PLUG_IN)
    (info := tmp_path / "latest_values-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: latest-values\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rejoinder.objects]\nlatest = latest_values:define\n")
    monkeypatch.syspath_prepend(tmp_path)


def test_a_third_kind_of_business_object(plug_in):
    text = f"""{EVENTS}
latest:
  Cities: {{key: {{user: string}}, size: 2, expire: 1m}}
rules:
  keep: {{event: Login, then: [{{update: Cities, key: {{user: =user}}, push: =city}}]}}
  news: {{event: Login, when: "city not in Cities[user]", then: [{{emit: Count, with: {{n: "=len(Cities[user])"}}}}]}}
"""
    events = [*logins("a", "a", "b", "c", "a"), ("5m", "Login", {"user": "u", "city": "a"})]
    assert [(at, n) for at, _, _, n in responses(text, events)] == [(0, 0), (2, 2), (3, 2), (4, 2), (300, 0)]
    assert "cannot update Cities: nothing to push" in run(text, logins("")).err
    assert "`size` must be a whole number" in on_folder("check", text.replace("size: 2", "size: two")).err
