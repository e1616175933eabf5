"""A stored version is the same application anywhere, and reaches nothing outside itself."""

from pathlib import Path

import pytest

from rejoinder.compiler.build import compile_files, compile_folder
from rejoinder.compiler.own_parts import lacking
from rejoinder.model.files import Files
from rejoinder.model.problems import InvalidApplication
from tests.deploy.shop import SHOP, edited

EXAMPLES = sorted(path.parent for path in (Path(__file__).parents[2] / "topologies").glob("*/events.jsonl"))


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_an_example_compiles_from_its_copy_alone(folder, tmp_path, monkeypatch):
    own = compile_folder(folder)
    monkeypatch.chdir(tmp_path)
    stored = compile_files(own.files)
    assert (stored.program.shape, list(stored.context.rules)) == (own.program.shape, list(own.context.rules))
    assert stored.application.name.written == own.application.name.written


def test_parameters_synonyms_and_empty_includes_are_part_of_a_version(tmp_path):
    (tmp_path / "empty").mkdir()
    (app := tmp_path / "app").mkdir()
    (app / "same.csv").write_text("a,b\n")
    (tmp_path / "params.yaml").write_text("limit: 7\n")
    more = f"include: [{tmp_path}/empty]\nparams: {{limit: long}}\nknowledge: {{Same: {{file: same.csv}}}}\n"
    (app / "app.yaml").write_text(SHOP + more)
    files = compile_folder(app, tmp_path / "params.yaml").files
    for path in (app / "same.csv", app / "app.yaml", tmp_path / "params.yaml"):
        path.unlink()
    assert compile_files(files).context.params["limit"].value == 7


@pytest.mark.parametrize("reach", ["include: [PATH/more.yaml]", "knowledge: {Same: {file: PATH/more.yaml}}"])
def test_a_version_cannot_read_the_disk(reach, tmp_path):
    (tmp_path / "more.yaml").write_text("params: {}\n")
    with pytest.raises(InvalidApplication, match="there is no"):
        compile_files(Files({"app.yaml": SHOP + reach.replace("PATH", str(tmp_path))}, origin=str(tmp_path)))


def test_python_comes_only_from_the_own_files(tmp_path, monkeypatch):
    text = SHOP + "services: {geo: {python: 'mine:locate', takes: [Placed]}}\n"
    (tmp_path / "app.yaml").write_text(text)
    (tmp_path / "mine.py").write_text("def locate(event): return None\n")
    (tmp_path / "other.py").write_text("raise SystemExit('imported')\n")
    monkeypatch.chdir(tmp_path)
    own = compile_folder(tmp_path)
    swapped = compile_files(Files({"app.yaml": edited(text, "mine:", "other:")}), own)
    assert swapped.context.python.found == own.context.python.found and not lacking(swapped, own)
    renamed = compile_files(Files({"app.yaml": edited(text, "mine:", "other:", "geo", "map")}), own)
    assert lacking(renamed, own) == ["the Python of the service map"]
