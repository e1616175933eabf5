"""Event types from .proto files."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from rejoinder.compiler.build import compile_files, compile_folder
from rejoinder.model.problems import InvalidApplication
from tests.commands import rejoinder
from tests.formats.protos import AS_PROTO_JSON, AS_READ, FILES, an_order, built, delimited
from tests.formats.topics import NEW_YEAR, Topic, compile_text

ORDERS = "events: {Order: {time: placed_at}}\nsources: {s: {topic: s, format: protobuf, type: Order}}"
OLD = """syntax = "proto2";
enum Level { LOW = 1; HIGH = 2; }
message Old {
  required string name = 1;
  optional int32 retries = 2 [default = 3];
  optional float share = 3 [default = 0.1];
  optional Level level = 4;
  repeated group Part = 5 { optional bool done = 6; }
}
"""


def types_of(kind):
    return {name: str(attribute.type) for name, attribute in kind.attributes.items()}


def test_each_kind_of_field_has_its_type():
    types = compile_text("", files=FILES).application.types
    assert [kind.full_name for kind in types] == ["common.Money", "shop.Refund", "shop.Order", "shop.Order.Line"]
    assert types_of(types["Order"]) == {
        "order_ref": "string",
        "count": "long",
        "small": "long",
        "hash": "decimal(20,0)",
        "weight": "float",
        "rate": "optional<double>",
        "gift": "boolean",
        "token": "bytes",
        "state": "string",
        "lines": "list<Line>",
        "notes": "map<int, string>",
        "card": "optional<string>",
        "account": "optional<int>",
        "total": "optional<Money>",
        "placed_at": "optional<timestamp>",
        "wait": "optional<duration>",
        "stock": "optional<long>",
        "extra": "optional<string>",
        "label": "optional<string>",
        "nothing": "optional<google.protobuf.Empty>",
        "changed": "optional<list<string>>",
        "detail": "optional<google.protobuf.Any>",
        "due": "optional<date>",
        "opens": "optional<duration>",
    }


def test_proto2_has_required_fields_defaults_groups_and_closed_enums():
    topic = Topic("sources: {s: {topic: s, format: protobuf, type: Old}}", files={"old.proto": OLD})
    data = built("Old", {"name": "", "part": [{"done": True}]}, OLD).SerializeToString()
    assert topic.data(data) == {"name": "", "retries": 3, "share": 0.1, "level": None, "part": [{"done": True}]}
    assert topic.data(b"") == "`name`: missing, and Old requires it"
    assert topic.data(data + b"\x20\x07") == "`level`: the enum Level has no value 7"
    assert topic.data(b"\x0a\x01\xff").startswith("`name`: expected text in UTF-8")


def test_an_edition_with_googles_and_confluents_options_and_messages():
    text = """edition = "2023";
    import "confluent/meta.proto"; import "google/api/field_behavior.proto"; import "google/type/money.proto";
    message Paid {
      string id = 1 [(google.api.field_behavior) = REQUIRED, (confluent.field_meta) = {doc: "x"}];
      int32 n = 2 [features.field_presence = IMPLICIT];
      google.type.Money sum = 3;
    }
    service Payments { rpc Pay(Paid) returns (Paid); }"""
    (paid,) = compile_text("", files={"paid.proto": text}).application.types
    assert types_of(paid) == {"id": "optional<string>", "n": "int", "sum": "optional<google.type.Money>"}


def test_an_unsigned_number_can_be_the_time_and_the_id():
    text = """syntax = "proto3"; import "google/type/decimal.proto";
    message Tick { uint64 at = 1; uint64 n = 2; google.type.Decimal price = 3; }"""
    app = "events: {Tick: {time: at, id: n}}\nsources: {s: {topic: s, format: protobuf, type: Tick}}"
    tick = built("Tick", {"at": 1_767_225_600_000, "n": 2**63, "price": {"value": "2.50e-1"}}, text)
    event = Topic(app, files={"t.proto": text}).read(tick.SerializeToString(), milliseconds=0)
    assert (event["time"], event["id"], event["data"]["price"]) == (NEW_YEAR, str(2**63), "0.250")


@pytest.mark.parametrize(
    ("third_line", "message", "column"),
    [
        ("message A { strin a = 1; }", "`strin` is not defined", 13),
        ("message A { int32 a = 1 }", "expected `;`", 25),
        ("message A { int32 a = 1; int32 b = 1; }", "field number 1 has already been used", 36),
        ('import "gone.proto";', "import `gone.proto` was not found", 1),
        ('import "../../outside.proto";', "import `../../outside.proto` was not found", 1),
    ],
)
def test_an_error_names_its_file_and_line(third_line, message, column):
    with pytest.raises(InvalidApplication) as raised:
        compile_text("", files=FILES | {"more/a.proto": f'syntax = "proto3";\n\n{third_line}\n'})
    (problem,) = raised.value.problems
    assert problem.message.startswith(message)
    assert str(problem.place).endswith(f"more/a.proto:3:{column}")
    assert problem.place.source == third_line


def test_a_message_that_is_also_declared_in_yaml_is_shown_in_both_places():
    with pytest.raises(InvalidApplication) as raised:
        compile_text("events: {Refund: {fields: {n: int}}}", files=FILES)
    (problem,) = raised.value.problems
    assert (problem.message, problem.also.line, problem.also.column) == ("`Refund` is defined twice", 14, 9)


def test_a_copy_of_a_built_in_file_gives_no_types():
    copy = 'syntax = "proto3"; package google.protobuf; message Timestamp { int64 seconds = 1; int32 nanos = 2; }'
    types = compile_text("", files=FILES | {"vendor/google/protobuf/timestamp.proto": copy}).application.types
    assert types.get("Timestamp") is None


def test_the_files_travel_with_a_version():
    stored = compile_text(ORDERS, files=FILES).application.disk.files
    assert FILES.items() <= stored.texts.items()
    assert compile_files(stored).application.types["Order"].time == "placed_at"


@pytest.mark.parametrize("data", [AS_PROTO_JSON, AS_READ], ids=["Protobuf's", "Rejoinder's"])
def test_both_spellings_in_json_give_the_same_event(data, tmp_path):
    assert Topic(ORDERS.replace("protobuf", "json"), files=FILES).data(data) == AS_READ
    assert Topic("", files=FILES).data({"type": "shop.Order", "time": NEW_YEAR, "data": data}) == AS_READ
    events, problems = Topic(ORDERS, files=FILES).read_file(tmp_path / "f", (json.dumps(data) + "\n") * 2)
    assert ([event["data"] for event in events], problems) == ([AS_READ] * 2, [])


def test_a_subtype_and_a_source_path_know_the_names_of_protobufs_json():
    app = "events: {Rush: {extends: Order}}\nsources: {s: {topic: s, format: json, type: Rush, time: placed_at}}"
    event = Topic(app, files=FILES).read(AS_PROTO_JSON, milliseconds=0)
    assert (event["time"], event["data"]) == (NEW_YEAR, AS_READ)


def test_protobufs_json_may_have_null_a_number_for_an_enum_and_a_name_of_its_own():
    text = """syntax = "proto3"; enum E { A = 0; B = 1; } message In { int32 size = 1 [json_name = "howBig"]; }
    message M { E e = 1; int32 n = 2; repeated string l = 3; string who = 4 [json_name = "user"]; In in = 5; }"""
    topic = Topic("sources: {s: {topic: s, format: json, type: M}}", files={"m.proto": text})
    assert topic.data({"e": 1, "n": None, "l": None}) == {"e": "B", "n": 0, "l": [], "who": "", "in": None}
    assert topic.data({"user": "ada", "in": {"howBig": 2}}) == {
        "e": "A",
        "n": 0,
        "l": [],
        "who": "ada",
        "in": {"size": 2},
    }


@pytest.mark.parametrize(("name", "pack"), [("orders", bytes), ("orders.binpb.gz", gzip.compress)])
def test_a_file_holds_messages_after_their_lengths(name, pack, tmp_path):
    events, problems = Topic(ORDERS, files=FILES).read_file(tmp_path / name, pack(delimited([an_order()] * 400)))
    assert (len(events), events[-1]["data"], events[-1]["id"], problems) == (400, AS_READ, f"{name}:400", [])


def test_a_bad_message_in_a_file_spoils_only_itself(tmp_path):
    one = delimited([an_order()])
    events, problems = Topic(ORDERS, files=FILES).read_file(tmp_path / "f", one + b"\2\x0a\x09" + one + one[:-1])
    assert len(events) == 2
    assert problems[0] == "2: this is not a whole Protobuf message of the type shop.Order"
    assert problems[1].startswith("4: cannot read the rest of the file: the last message is cut short")


def test_an_application_without_protobuf_does_not_import_it():
    code = "from tests.formats.topics import Topic; import sys; Topic('events: {A: {fields: {}}}').read('{}', key='k')"
    code += "; sys.exit('google.protobuf' in sys.modules or 'jsonschema' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


EXAMPLE = Path(__file__).parents[2] / "topologies" / "cold-chain"


def test_the_examples_messages_give_the_responses_of_its_envelopes():
    runs = [
        rejoinder("run", EXAMPLE, file) for file in (f"readings={EXAMPLE}/readings.binpb", EXAMPLE / "events.jsonl")
    ]
    for done in runs:
        assert done.status == 0, done.err
        assert [(one["type"], one["time"][11:16], one["data"]) for one in done.envelopes] == [
            ("DoorLeftOpen", "09:15", {"container_id": "C-1"}),
            ("TooWarm", "09:29", {"container_id": "C-1", "celsius": 8.4, "lasted": 900}),
        ]


def test_exported_files_load_as_the_same_types(tmp_path):
    app = EXAMPLE.with_name("order-deadlines")
    assert rejoinder("schemas", app, "--format", "protobuf", "--out", tmp_path).status == 0
    exported = compile_folder(tmp_path).application.types
    assert {kind.name: list(kind.attributes) for kind in exported} == {
        kind.name: list(kind.attributes) for kind in compile_folder(app).application.types
    }
    printed = rejoinder("schemas", EXAMPLE, "TooWarm", "--format", "protobuf").out
    assert printed.startswith('// cold_chain.proto\nsyntax = "proto3";')
    assert (
        json.loads(rejoinder("schemas", EXAMPLE, "TooWarm", "--format", "json-schema").out)["title"]
        == "coldchain.TooWarm"
    )


def test_the_commands_register_and_describe_protobuf_topics(real_registry):
    registered = rejoinder("schemas", EXAMPLE, "--register")
    assert [line.partition(":")[0] for line in registered.out.splitlines()] == [
        "container-readings-value",
        "container-alarms-coldchain.TooWarm",
        "container-alarms-coldchain.DoorLeftOpen",
    ]
    document = json.loads(rejoinder("asyncapi", EXAMPLE, "--json").out)
    payload = document["channels"]["source.readings"]["messages"]["Reading"]["payload"]
    assert payload["schemaFormat"] == "application/vnd.google.protobuf;version=3"
    assert "message Reading {" in payload["schema"]
