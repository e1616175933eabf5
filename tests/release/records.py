"""The form of the copy. It imports nothing of Rejoinder, since the release writes it and today's code reads it."""

import gzip
from pathlib import Path

import msgspec

FOLDER = Path(__file__).parent
APP, STORED = FOLDER / "app", FOLDER / "stored.msgpack.gz"
RESPONSES, DELIVERIES = FOLDER / "responses.jsonl", FOLDER / "deliveries.jsonl"
LAYOUTS = Path(__file__).with_name("layouts.jsonl")
NO_ENDPOINT = "http://127.0.0.1:1"  # in the application's files, in place of the webhook's server


class Record(msgspec.Struct):
    topic: str
    partition: int
    value: bytes | None
    key: bytes | None = None
    headers: list[tuple[str, bytes | None]] = []
    offset: int = -1
    timestamp: int = 0  # 0 stands for the time of writing


class Topic(msgspec.Struct):
    settings: dict[str, str]
    ends: list[int]  # by partition
    records: list[Record]


class Copy(msgspec.Struct):
    topics: dict[str, Topic]  # as they were when the worker had stopped
    files: dict[str, str]  # the worker's own, with the lines that the followed file gained afterwards
    unread: list[Record]  # what the sources got afterwards
    until: int  # the time that these take the application to


def write_copy(copy):
    STORED.write_bytes(gzip.compress(msgspec.msgpack.encode(copy), mtime=0))


def read_copy():
    return msgspec.msgpack.decode(gzip.decompress(STORED.read_bytes()), type=Copy)
