"""Who gets in, and what nobody can do through the console."""

import subprocess

import pytest

from rejoinder.cluster.errors import CannotRun
from rejoinder.console.access import read_access
from rejoinder.console.differences import compare
from tests.console.running import SHOP, api_of, command, environment, saving, write_app

EDITOR, VIEWER = "editor-0123456789abcdef", "viewer-0123456789abcdef"
EDIT = {"section": "rules", "name": "spending", "value": None}
SINKS = """\
sinks:
  mail:
    types: [Email]
    email: {host: "${env:MAIL_HOST}", from: a@example.com, to: =to, username: shop, password: hunter2}
"""


@pytest.fixture
def app(tmp_path):
    return write_app(tmp_path / "shop", app_yaml=SHOP)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "[::1]:8470"}, 200),
        ({"origin": "http://localhost:8470"}, 200),
        ({"host": "elsewhere.example:8470"}, 403),
        ({"host": "localhost.elsewhere.example"}, 403),
        ({"origin": "http://elsewhere.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://elsewhere.example", "x-forwarded-host": "elsewhere.example"}, 403),
        ({"host": "["}, 400),
    ],
)
def test_on_loopback_host_and_origin_must_be_its_own(app, headers, status):
    assert saving(api_of(app), EDIT, **headers).status_code == status
    assert ("spending" in (app / "app.yaml").read_text()) == (status != 200)


def test_only_json_of_a_bounded_size_is_taken(app):
    api = api_of(app)
    assert api.post("/api/outline", content="{}", headers={"content-type": "text/plain"}).status_code == 415
    assert api.post("/api/outline", json={"edits": [{"file": "a.sql", "text": " " * 2**23}]}).status_code == 413


@pytest.mark.parametrize(
    ("token", "reads", "writes"), [(EDITOR, 200, 200), (VIEWER, 200, 403), ("x", 401, 401), ("", 401, 401)]
)
def test_tokens_give_roles(app, token, reads, writes):
    api = api_of(app, editor_tokens=f"another-0123456789abcdef, {EDITOR}", viewer_tokens=VIEWER)
    headers = {"authorization": f"Bearer {token}", "host": "console.example"}
    assert api.post("/api/outline", json={}, headers=headers).status_code == reads
    assert saving(api, EDIT, **headers).status_code == writes
    assert api.get("/livez").status_code == 200


def test_every_route_needs_a_token_and_no_viewer_deploys(app):
    api = api_of(app, editor_tokens=EDITOR, viewer_tokens=VIEWER)
    viewer = {"authorization": f"Bearer {VIEWER}"}
    paths = api.get("/api/openapi.json", headers=viewer).json()["paths"]
    assert {api.request(method, path, json={}).status_code for path in paths for method in paths[path]} == {401}
    assert api.post("/api/deploy", json={"base": 1, "revision": "", "version": 1}, headers=viewer).status_code == 403


@pytest.mark.parametrize(
    ("peer", "user", "role"),
    [
        ("127.0.0.2", "ada", "editor"),
        ("127.0.0.2", "ben", "viewer"),
        ("127.0.0.2", "", None),
        ("127.0.0.9", "ada", None),
    ],
)
def test_only_the_trusted_proxy_names_users(app, peer, user, role):
    api = api_of(app, peer, proxy_header="X-User", proxy_addresses="127.0.0.0/30", editors="ada")
    assert api.get("/api/access", headers={"x-user": user, "x-forwarded-for": "127.0.0.2"}).json().get("role") == role


@pytest.mark.parametrize(
    ("host", "variables", "says"),
    [
        ("0.0.0.0", {}, "needs authentication"),
        ("", {}, "needs authentication"),
        ("127.0.0.1", {"EDITOR_TOKENS": "hunter2"}, "at least 16"),
        ("127.0.0.1", {"PROXY_HEADER": "X-User"}, "PROXY_ADDRESSES"),
        ("127.0.0.1", {"PROXY_HEADER": "X-User", "PROXY_ADDRESSES": "proxy"}, "not an address"),
    ],
)
def test_unsafe_settings_are_refused(monkeypatch, host, variables, says):
    for name, value in variables.items():
        monkeypatch.setenv(f"REJOINDER_CONSOLE_{name}", value)
    with pytest.raises(CannotRun, match=says) as refusal:
        read_access(host)
    assert "hunter2" not in str(refusal.value)


def test_the_command_stops_before_it_listens_without_authentication(app):
    started = command(app, "--host=0.0.0.0", "--port=0")
    done = subprocess.run(started, env=environment(), capture_output=True, text=True, timeout=120)
    assert (done.returncode, "REJOINDER_CONSOLE_EDITOR_TOKENS" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "edit",
    [
        {"section": "services", "name": "mine", "value": {"python": "json:dumps", "takes": ["Ordered"]}},
        {"section": "knowledge", "name": "mine", "value": {"file": "../outside.csv"}},
        {"section": "sinks", "name": "mine", "value": {"types": ["Email"], "command": ["true"]}},
        {"section": "sources", "name": "mine", "value": {"topic": "t", "file": "../outside.log"}},
        {"section": "sources", "name": "mine", "value": {"topic": "t", "http": "/in"}},
        {"section": "sources", "name": "mine", "yaml": 'mine: {topic: "${env:HOME}"}'},
        {"section": "calendars", "name": "Mine", "value": {"zone": "UTC", "holidays": ["../outside.ics"]}},
        {"section": "calendars", "name": "Mine", "value": {"zone": "UTC", "holidays": {"file": "../outside"}}},
        {"section": "files", "name": "linked.sql", "to": "mine.sql"},
        {"section": "events", "name": "Shared", "to": "Mine"},
        {"section": "events", "name": "Ordered", "to": "X: {}\nsinks"},
        {"file": "app.yaml", "text": None},
        {"section": "include", "name": "..", "value": ""},
        {"section": "rules", "name": "spending", "yaml": "spending: {}\nsinks: {mine: {}}"},
        {"file": "mine.py", "text": ""},
        {"file": "app.yaml", "text": ""},
        {"file": "../mine.sql", "text": ""},
        {"file": "linked.sql", "text": "-- changed"},
        {"section": "events", "name": "Shared", "value": None},
    ],
    ids=str,
)
def test_no_edit_reaches_code_channels_or_other_folders(app, tmp_path, edit):
    write_app(tmp_path / "common", events_yaml="events: {Shared: {fields: {}}}", outside_sql="")
    (app / "include.yaml").write_text("include: [../common/events.yaml]")
    (app / "linked.sql").symlink_to(tmp_path / "common/outside.sql")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = contents()
    assert saving(api_of(app), edit).status_code in (403, 422)
    assert contents() == before


def test_sources_are_open_only_without_a_sign_in_and_without_secrets(app):
    (app / "in.yaml").write_text(
        "sources:\n  plain: {topic: a}\n  posted: {topic: b, http: {path: /b, token: hunter2}}\n"
    )
    edit, editor = (
        {"section": "sources", "name": "plain", "value": {"topic": "c"}},
        {"authorization": f"Bearer {EDITOR}"},
    )
    shared = api_of(app, editor_tokens=EDITOR)
    assert "plain" not in str(shared.post("/api/outline", json={}, headers=editor).json()["declarations"])
    assert saving(shared, edit, **editor).status_code == 403
    own = api_of(app).post("/api/outline", json={"edits": [edit]})
    assert [each["value"] for each in own.json()["declarations"] if each["section"] == "sources"] == [{"topic": "c"}]
    assert "hunter2" not in own.text and own.json()["has_hidden_sources"]
    assert saving(api_of(app), {"section": "sources", "name": "posted", "value": None}).status_code == 403


def test_a_name_that_looks_like_yaml_stays_a_name(app):
    name = "x: {}\nsinks:\n  mine"
    found = saving(api_of(app), {"section": "rules", "name": name, "value": {"event": "Ordered", "then": []}}).json()
    assert [each["name"] for each in found["declarations"] if each["section"] == "rules"] == ["spending", name]
    assert [station["name"] for station in found["map"]["stations"] if station["kind"] == "sink"] == ["responses"]


@pytest.mark.parametrize(
    "sinks", [SINKS, SINKS.replace("password", "port"), SINKS.replace("hunter2", "&secret hunter2")]
)
def test_credentials_stay_on_the_server(app, monkeypatch, sinks):
    monkeypatch.setenv("MAIL_HOST", "hunter2.example")
    (app / "app.yaml").write_text(sinks + SHOP.replace("# What the shop's systems say.\n", ""))
    api, beside = api_of(app), {"section": "events", "name": "Ordered", "value": None}
    answers = [api.post("/api/outline", json={"edits": edits}) for edits in ([], [beside])]
    assert answers[1].json()["differences"][0]["hunks"][0][0]["text"] is None
    answers += [api.post("/api/outline", json={"edits": [{"section": "rules", "name": "r", "yaml": "r: *secret"}]})]
    assert not [answer.text for answer in answers if "hunter2" in answer.text]


def test_a_difference_between_versions_withholds_sinks():
    (difference,) = compare({"app.yaml": SHOP + SINKS}, {"app.yaml": SHOP + SINKS.replace("hunter2", "hunter3")})
    assert [(line.change, line.text) for line in difference.hunks[0][-2:]] == [("removed", None), ("added", None)]


def test_a_parameter_that_only_a_sink_reads_stays_on_the_server_with_the_comments_around_sinks(app):
    (app / "pager.yaml").write_text("""params:
  key: {type: string, default: hunter2}
  near: {type: long, default: 1}
# was https://hunter2.example
sinks:
  pager: {types: [Ordered], webhook: {url: "${env:URL}", query: {key: =$key}}}
""")
    edits = [
        {"section": "params", "name": "near", "yaml": "near: {type: long, default: 2}"},
        {"section": "params", "name": "key", "yaml": "key: {type: string, default: other}"},
        {"section": "rules", "name": "r", "yaml": "r: {event: Ordered, when: order == $key, then: []}"},
    ]
    answers = [api_of(app).post("/api/outline", json={"edits": [edit]}) for edit in edits]
    assert [answer.status_code for answer in answers] == [200, 403, 403]
    assert answers[0].json()["differences"]
    assert not [answer.text for answer in answers if "hunter2" in answer.text]
