"""A .proto file with every kind of field, and Protobuf's and confluent-kafka's own code to write and read it."""

from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.internal.encoder import _VarintBytes
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

from rejoinder.model.proto.compiler import link
from tests.formats.registry import client_of
from tests.formats.topics import NEW_YEAR

MONEY = """syntax = "proto3";
package common;
import "confluent/type/decimal.proto";
message Money { confluent.type.Decimal amount = 1; string currency = 2; }
"""
ORDER = """syntax = "proto3";
package shop;
import "common/money.proto";
import "google/protobuf/any.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/empty.proto";
import "google/protobuf/field_mask.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
import "google/type/timeofday.proto";

message Refund { string order_ref = 1; sint32 cents = 2; }

message Order {
  message Line { string sku = 1; Line next = 2; }
  enum State { option allow_alias = true; NEW = 0; PAID = 1; SETTLED = 1; }
  string order_ref = 1;
  int64 count = 2;
  uint32 small = 3;
  fixed64 hash = 4;
  float weight = 5;
  optional double rate = 6;
  bool gift = 7;
  bytes token = 8;
  State state = 9;
  repeated Line lines = 10;
  map<int32, string> notes = 11;
  oneof payer { string card = 12; int32 account = 13; }
  common.Money total = 14;
  google.protobuf.Timestamp placed_at = 15;
  google.protobuf.Duration wait = 16;
  google.protobuf.Int64Value stock = 17;
  google.protobuf.Struct extra = 18;
  google.protobuf.Value label = 19;
  google.protobuf.Empty nothing = 20;
  google.protobuf.FieldMask changed = 21;
  google.protobuf.Any detail = 22;
  google.type.Date due = 23;
  google.type.TimeOfDay opens = 24;
}
"""
SOURCES = {"common/money.proto": MONEY, "order.proto": ORDER}
FILES = {f"proto/{name}": text for name, text in SOURCES.items()}

# One order in Protobuf's JSON, and as Rejoinder writes it.
AS_PROTO_JSON = {
    "orderRef": "a1",
    "count": "-9007199254740993",
    "small": 2**32 - 1,
    "hash": str(2**64 - 1),
    "weight": 0.1,
    "rate": 0.0,
    "gift": True,
    "token": "-_8",
    "state": "SETTLED",
    "lines": [{"sku": "Größe", "next": {"sku": "b"}}],
    "notes": {"2": "b", "-1": "a"},
    "account": 0,
    "total": {"amount": {"value": "+y4=", "scale": 2}, "currency": "EUR"},
    "placedAt": NEW_YEAR,
    "wait": "-1.500s",
    "stock": "0",
    "extra": {"n": 1, "deep": {"list": [0.5, None, "x"]}},
    "label": "text",
    "nothing": {},
    "changed": "orderRef,total.currency",
    "detail": {"@type": "type.googleapis.com/shop.Refund", "cents": -1},
    "due": {"year": 1969, "month": 12, "day": 31},
    "opens": {"hours": 9, "minutes": 30},
}
AS_READ = {
    "order_ref": "a1",
    "count": -9007199254740993,
    "small": 2**32 - 1,
    "hash": str(2**64 - 1),
    "weight": 0.1,
    "rate": 0.0,
    "gift": True,
    "token": "+/8=",
    "state": "PAID",
    "lines": [{"sku": "Größe", "next": {"sku": "b", "next": None}}],
    "notes": {"-1": "a", "2": "b"},
    "card": None,
    "account": 0,
    "total": {"amount": "-12.34", "currency": "EUR"},
    "placed_at": NEW_YEAR,
    "wait": -1.5,
    "stock": 0,
    "extra": '{"deep":{"list":[0.5,null,"x"]},"n":1}',
    "label": '"text"',
    "nothing": {},
    "changed": ["order_ref", "total.currency"],
    "detail": {"type_url": "type.googleapis.com/shop.Refund", "value": "EAE="},
    "due": "1969-12-31",
    "opens": 34200,
}


def built(name, value, sources=SOURCES):
    """The message of that name, from Protobuf's JSON. `sources` are texts by file name, or one text."""
    pool = link(sources if isinstance(sources, dict) else {"one.proto": sources}).pool
    return ParseDict(value, GetMessageClass(pool.FindMessageTypeByName(name))(), descriptor_pool=pool)


def an_order():
    return built("shop.Order", AS_PROTO_JSON)


def serialized(registry, message, headers=None, part=MessageField.VALUE, **settings):
    conf = {"subject.name.strategy.type": "TOPIC"} | settings
    return ProtobufSerializer(type(message), client_of(registry), conf)(
        message, SerializationContext("s", part, headers)
    )


def deserialized(data, message_class):
    return ProtobufDeserializer(message_class)(data, SerializationContext("s", MessageField.VALUE))


def delimited(messages):
    bodies = (message.SerializeToString(deterministic=True) for message in messages)
    return b"".join(_VarintBytes(len(body)) + body for body in bodies)
