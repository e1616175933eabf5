"""`rejoinder keys` lists what the model reads, and its schema takes what the model takes."""

from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from rejoinder.model.application import SECTIONS
from rejoinder.model.reading import Declaration
from rejoinder.scaffold.keys.shapes import Sections, keys_of
from tests.commands import rejoinder
from tests.test_docs import PAGES, ROOT, fenced, sections_of


@pytest.fixture(scope="module")
def validator():
    schema = rejoinder("keys", "--json-schema").json
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def subclasses(base):
    return [found for child in base.__subclasses__() for found in (child, *subclasses(child))]


def test_the_page_in_the_manual_is_current():
    assert (ROOT / "docs" / "keys.md").read_text() == rejoinder("keys").out, "run `rejoinder keys > docs/keys.md`"


def test_every_key_has_its_sentence(validator):
    assert set(Sections.keys()) == {*SECTIONS, "name", "include", "measures", "entities"}
    used = [one for one in subclasses(Declaration) if one.__name__ in validator.schema["definitions"]]
    assert len(used) > 30
    silent = {(one.__name__, name) for one in used for name in {*one.keys()} - {key.name for key in keys_of(one)}}
    assert silent == {("StepDeclaration", "operations")}


def test_the_schema_takes_the_examples_and_the_manual(validator):
    files = [path for path in (ROOT / "topologies").rglob("*.yaml") if "tests" not in path.relative_to(ROOT).parts]
    blocks = [block for page in PAGES for block in fenced(page) if block.language == "yaml"]
    texts = [*map(Path.read_text, files), *(block.text for block in blocks if sections_of(block) & {"events", "rules"})]
    assert len(texts) > 40
    for text in texts:
        for document in YAML(typ="base", pure=True).load_all(text):
            validator.validate(document)


@pytest.mark.parametrize(
    "text",
    [
        "sources: {a: {topic: t, strat: latest}}",
        "sources: {a: {format: json}}",
        "time: {late: drop}",
        "rules: {r: {event: A, then: [{emitt: B}]}}",
        "rules: {r: {pattern: {nodes: {t: {timer: 1m, stopp: a}}}, then: []}}",
    ],
)
def test_the_schema_refuses_a_wrong_key(validator, text):
    assert not validator.is_valid(YAML(typ="safe", pure=True).load(text))
