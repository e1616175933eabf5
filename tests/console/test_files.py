"""The API on a folder alone: checking drafts, saving them, and trying rules."""

import codecs
import shutil
from pathlib import Path

import pytest

from tests.console.running import LATE, SHOP, api_of, write_app

ROOT = Path(__file__).parents[2]
OFF = {"section": "rules", "name": "spending", "value": {"enabled": "false", "event": "Ordered", "then": []}}
ORDER = {"at": "0s", "type": "Ordered", "data": {"order": "A-1", "customer": "ada", "total": "25"}}


@pytest.fixture
def app(tmp_path):
    return write_app(tmp_path / "shop", app_yaml=SHOP, late_yaml=LATE)


def outline(api, *edits):
    answer = api.post("/api/outline", json={"edits": edits})
    assert answer.status_code == 200, answer.text
    return answer.json()


def declared(found, name):
    return next(each for each in found["declarations"] if each["name"] == name)


def save(api, *edits):
    return api.post("/api/save", json={"edits": edits, "revision": outline(api)["revision"]})


def test_an_error_names_its_node_and_nothing_is_written(app):
    api = api_of(app)
    pattern = declared(outline(api), "Late")["value"]
    pattern["nodes"]["placed"]["when"] = "totl > $amount"
    found = outline(api, {"section": "patterns", "name": "Late", "value": pattern})
    (finding,) = found["findings"]
    assert finding["path"] == ["patterns", "Late", "nodes", "placed", "when"]
    assert finding["hint"] == "did you mean `total`?"
    assert declared(found, "Late")["yaml"].split("\n")[finding["row"] - 1][finding["offset"] :].startswith("totl")
    assert "Ordered" in found["vocabulary"]["types"]
    assert (app / "late.yaml").read_text() == LATE


def test_the_map_leads_from_the_source_through_rules_and_objects_to_the_sink(app):
    found = outline(api_of(app))["map"]
    names = {station["id"]: station["name"] for station in found["stations"]}
    assert {(names[flow["source"]], names[flow["target"]], *flow["types"]) for flow in found["flows"]} == {
        ("events", "spending", "Ordered"),
        ("spending", "Spent"),
        ("events", "late-orders", "Ordered", "Shipped"),
        ("late-orders", "responses", "Email"),
    }


@pytest.mark.parametrize("example", sorted(path.parent.name for path in ROOT.glob("topologies/*/tests")))
def test_every_example_can_be_shown_and_tried(example):
    api = api_of(ROOT / "topologies" / example)
    found, samples = outline(api), api.get("/api/samples").json()
    stations = {station["id"] for station in found["map"]["stations"]}
    assert {flow[end] for flow in found["map"]["flows"] for end in ("source", "target")} == stations
    rule = next(station["rules"][0] for station in found["map"]["stations"] if station["rules"])
    story = api.post("/api/try", json={"section": "rules", "name": rule, "sample": samples[-1]})
    assert story.json().get("steps"), story.text


@pytest.mark.parametrize(
    ("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_saving_keeps_the_encoding_line_ends_and_mode(app, mark, encoding):
    file = app / "app.yaml"
    file.write_bytes(mark + SHOP.replace("\n", "\r\n").encode(encoding))
    file.chmod(0o640)
    api = api_of(app)
    value = {"enabled": "false"} | declared(outline(api), "spending")["value"]
    assert save(api, OFF | {"value": value}).json()["differences"] == []
    wanted = SHOP.replace("spending:\n", "spending:\n    enabled: false\n").replace("\n", "\r\n")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (mark + wanted.encode(encoding), 0o640)
    assert sorted(path.name for path in app.iterdir()) == ["app.yaml", "late.yaml"]


def test_a_file_that_changed_on_disk_is_not_overwritten_unseen(app):
    api = api_of(app)
    seen = outline(api)["revision"]
    (app / "app.yaml").write_text(SHOP + "# a colleague's note\n")
    assert api.post("/api/save", json={"edits": [OFF], "revision": seen}).status_code == 409
    assert "enabled" not in (app / "app.yaml").read_text()
    assert save(api, OFF).status_code == 200
    assert (app / "app.yaml").read_text().endswith("# a colleague's note\n")


def test_a_removed_rule_leaves_its_service(app):
    (app / "map.yaml").write_text("services:\n  shop: {rules: [spending, late-orders]}\n")
    assert save(api_of(app), OFF | {"value": None}).json()["findings"] == []
    assert (app / "map.yaml").read_text() == "services:\n  shop: {rules: [late-orders]}\n"


def test_a_new_text_file_is_checked_before_it_exists(app):
    api, query = api_of(app), "CREATE STREAM Large AS\nSELECT customer FROM Ordered WHERE total > 100;\n"
    (finding,) = outline(api, {"file": "large.sql", "text": query.replace("total", "totl")})["findings"]
    assert (finding["file"], finding["line"], finding["column"]) == ("large.sql", 2, 36)
    assert save(api, {"file": "large.sql", "text": query}).json()["texts"][0]["rules"] == ["Large"]
    assert (app / "large.sql").read_text() == query


def test_a_folder_with_a_broken_file_says_where_and_recovers(app):
    api = api_of(app)
    (app / "late.yaml").write_text("rules:\n  a: [\n")
    assert [finding["file"] for finding in outline(api)["findings"]] == ["late.yaml"]
    assert save(api, OFF).status_code == 409
    (app / "late.yaml").write_text(LATE)
    assert outline(api)["findings"] == []


def test_an_application_may_be_one_file(app):
    assert save(api_of(app / "app.yaml"), OFF).status_code == 200
    assert "enabled: false" in (app / "app.yaml").read_text()


def test_a_changed_include_is_noticed(tmp_path):
    shutil.copytree(ROOT / "schemas/order-deadlines", schemas := tmp_path / "schemas")
    api = api_of(write_app(tmp_path / "app", app_yaml="include: [../schemas]"))
    before = api.get("/api/status").json()["revision"]
    (schemas / "more.yaml").write_text("events: {More: {fields: {}}}")
    assert api.get("/api/status").json()["revision"] != before


def tried(api, sample, section="rules", name="late-orders", **more):
    return api.post("/api/try", json={"section": section, "name": name, "sample": sample, **more})


def test_a_rule_that_is_off_can_be_tried(app):
    (app / "late.yaml").write_text(LATE.replace("    pattern: Late", "    enabled: false\n    pattern: Late"))
    steps = tried(api_of(app), {"given": [ORDER], "until": "1h"}).json()["steps"]
    made = [(step["time"][11:19], response["data"]["text"]) for step in steps for response in step["responses"]]
    assert made == [("00:10:00", "Order A-1 is late")]


def test_a_pattern_is_tried_with_its_inputs(app):
    inputs = {"limit": "1m", "amount": "30"}
    (step,) = tried(api_of(app), {"given": [ORDER], "until": "1h"}, "patterns", "Late", inputs=inputs).json()["steps"][
        :1
    ]
    assert [(note["node"], note["port"]) for note in step["notes"] if note["port"]] == [("placed", "false")]


def test_a_mistake_in_a_sample_names_its_event(app):
    wrong = ORDER | {"data": ORDER["data"] | {"total": "much"}}
    assert tried(api_of(app), {"given": [ORDER, wrong]}).json()["detail"].startswith("Event 2: ")


def test_a_trial_without_end_is_given_up(app, monkeypatch):
    monkeypatch.setattr("rejoinder.console.trials.MOST_NOTES", 500)
    nodes = {"tick": {"every": "1ms"}, "each": {"signal": {}, "after": "tick"}}
    edits = [{"section": "patterns", "name": "Busy", "value": {"nodes": nodes}}]
    answer = tried(api_of(app), {"given": [ORDER], "until": "100d"}, "patterns", "Busy", edits=edits)
    assert "too many steps" in answer.json()["detail"]


def test_the_api_describes_itself(app):
    described = api_of(app).get("/api/openapi.json").json()
    answer = described["paths"]["/api/outline"]["post"]["responses"]["200"]
    assert answer["content"]["application/json"]["schema"] == {"$ref": "#/components/schemas/Outline"}
    assert "--brokers" in api_of(app).get("/api/responses").json()["detail"]


def test_many_rules_with_the_same_neighbours_are_one_station(app):
    rules = "".join(
        f"  r{n}: {{event: Shipped, then: [{{emit: Email, with: {{to: a, text: b}}}}]}}\n" for n in range(30)
    )
    (app / "late.yaml").write_text("rules:\n" + rules)
    stations = outline(api_of(app))["map"]["stations"]
    assert sorted(station["name"] for station in stations) == ["30 rules", "Spent", "events", "responses", "spending"]


def test_drafts_that_begin_alike_do_not_mix(app):
    api = api_of(app)
    first, other = {"file": "a.sql", "text": "-- first"}, {"file": "a.sql", "text": "-- other"}
    for edits, texts in (([OFF, first], ["-- first"]), ([OFF, other], ["-- other"]), ([OFF], [])):
        found = outline(api, *edits)
        assert [text["text"] for text in found["texts"]] == texts
        assert declared(found, "spending")["value"] == OFF["value"]
