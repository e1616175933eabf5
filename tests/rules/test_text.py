"""Quoted text in each notation, and in versions of format 1, where a backslash began an escape."""

import json
import zlib

import msgspec
import pytest
from ruamel.yaml import YAML

from rejoinder.cluster.versions.stored_files import pack, unpack
from rejoinder.model.files import Files
from tests.commands import on_folder, responses

EVENTS = "events: {A: {fields: {t: string}}, Hit: {fields: {t: string}}}\n"
NOTATIONS = {
    "app.yaml": EVENTS + "rules:\n  r:\n    event: A\n    when: t == TEXT # a comment\n    then: [{emit: Hit}]\n",
    "a.cedl": "// it's a \\n comment\ncomposite Hit(t) { A(String t) where t == TEXT; }\n",
    "a.dura": "// it's a \\n comment\nDETECT Hit{ t{var T} } ON event e: A{ t{var T} } where { T = TEXT } END\n",
}


def files_with(notation, text):
    return {"app.yaml": "events: {A: {fields: {t: string}}}\n", notation: NOTATIONS[notation].replace("TEXT", text)}


def matches(files, value):
    others = {name: text for name, text in files.items() if name != "app.yaml"}
    found = responses(files["app.yaml"], [("1s", "A", {"t": value}), ("2s", "A", {"t": "other"})], files=others)
    return [response[:2] for response in found] == [(1, "Hit")]


def stored_by_format_1(texts):
    return unpack(zlib.compress(msgspec.json.encode(Files(texts)))).texts


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize(
    ("written", "value"),
    [
        (r'"\net\r\t"', r"\net\r\t"),
        (r'"\\host\share\"', "\\\\host\\share\\"),
        (r"'it''s \'", "it's \\"),
        ('"a ""b"""', 'a "b"'),
        (r'e"a\n\"\\\d"', 'a\n"\\\\d'),
    ],
)
def test_a_backslash_is_a_backslash(notation, written, value):
    assert matches(files_with(notation, written), value)


@pytest.mark.parametrize("test", [r"t = '\net\'", r"t LIKE '\net\%'"])
def test_so_it_is_in_sql(test):
    sql = f"CREATE STREAM Hit AS SELECT t FROM A WHERE {test};"
    assert matches({"app.yaml": "events: {A: {fields: {t: string}}}", "a.sql": sql}, "\\net\\")


@pytest.mark.parametrize("notation", NOTATIONS)
def test_an_escaped_quote_is_an_error_that_says_what_to_write(notation):
    files = files_with(notation, r'"say \"hi\""')
    assert "write its quote twice" in on_folder("check", files.pop("app.yaml"), files=files).err


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize(("written", "value"), [(r'"say \"hi\"\n"', 'say "hi"\n'), (r"'\\\d\''", "\\\\d'")])
def test_text_that_format_1_stored_keeps_its_meaning(notation, written, value):
    texts = stored_by_format_1(files_with(notation, written))
    assert matches(texts, value)
    assert unpack(pack(Files(texts))).texts == texts


def test_only_the_expressions_of_format_1_are_changed():
    def application(text):
        literal = r'"\n"'
        step = {"emit": "A", "when": f"t != {text}", "with": {"when": literal, "t": f"={text}"}}
        nodes = {"when": {"event": "A", "cases": {"a": f"t == {text}"}, "description": f"={literal}"}}
        rule = {"event": "A", "when": text, "silence_per": [text], "then": [step]}
        return {
            "params": {"p": {"type": "string", "default": f"={literal}"}},
            "correlations": {"C": {"bands": [{"match": {"A": {"each": f"split(t, {text})"}}}]}},
            "patterns": {"P": {"nodes": nodes}},
            "actions": {"act": {"steps": [step]}},
            "rules": {"a": rule, "b": {"pattern": {"nodes": nodes}, "then": {"done": [step]}}},
        }

    texts = stored_by_format_1({"app.yaml": json.dumps(application(r'"\n"'))})
    assert YAML(typ="safe").load(texts["app.yaml"]) == application(r'e"\n"')
