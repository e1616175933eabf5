"""The body of a POST to the records of its source's topic. It knows neither the server nor Kafka."""

import base64
import binascii
import codecs
import hmac
import os
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from threading import Lock
from urllib.parse import unquote

import msgspec

from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.messages import Headers, PlainMessage
from rejoinder.formats.publishing import Outgoing, writer
from rejoinder.formats.records import RecordDecoder
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.values import BadValue

TOKEN = "REJOINDER_HTTP_TOKEN"
MOST_BODY, MOST_RECORDS = 4 * 2**20, 10_000
_BINARY = ("application/avro", "avro/binary", "application/octet-stream")


class Posts:
    """For one source. Threads may share it. Making it reads the environment, and raises Mistake."""

    def __init__(self, source: Source, application: Application) -> None:
        assert source.http
        self.source, self.path = source, "/" + source.http.path.resolve().strip("/")
        self._token = (source.http.token.resolve() if source.http.token else os.environ.get(TOKEN, "")).strip()
        self._own = RecordDecoder(source, application)
        self._json = RecordDecoder(replace(source, format="json"), application)
        self._write = writer(source, application)
        places = [*source.fields.values(), source.type_from or "", source.time.field if source.time else ""]
        self._headers = {place[7:] for place in places if place.startswith("header:")}
        self._lock = Lock()

    @property
    def has_token(self) -> bool:
        return bool(self._token)

    def admits(self, headers: Mapping[str, str]) -> bool:
        """The token is a bearer's, or a password, since some senders can only be given a URL."""
        if not self._token:
            return "Origin" not in headers  # any page that is open in a browser on this machine can reach loopback
        scheme, _, written = headers.get("Authorization", "").partition(" ")
        given = written.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""
        if scheme.lower() == "basic":
            with suppress(binascii.Error, ValueError):
                given = base64.b64decode(written).partition(b":")[2]
        return hmac.compare_digest(given, self._token.encode(errors="replace"))

    def records(self, headers: Mapping[str, str], body: bytes) -> list[Outgoing]:
        """Raises BadValue if the source could not use one of them, and Unavailable. It may block on a registry.

        `headers` finds a name in any letter case.
        """
        kept, form = self._kept(headers), self.source.format
        if not body.strip() and "ce-type" not in headers:
            raise BadValue("the body is empty")
        is_json = form == "json" or (form == "avro" and not headers.get("Content-Type", "").startswith(_BINARY))
        values = _split(body) if is_json and "ce-type" not in headers else [body]
        if len(values) > MOST_RECORDS:
            raise BadValue(f"the body holds more than {MOST_RECORDS:,} records")
        records = []
        for number, value in enumerate(values, 1):
            try:
                records += self._record(value or None, kept, is_json)
            except BadValue as error:
                raise BadValue(f"record {number}: {error}") if len(values) > 1 else error from None
        return records

    def _record(self, value: bytes | None, headers: Headers, is_json: bool) -> list[Outgoing]:
        if len(value or b"") > MOST_BYTES:
            raise too_large()
        message = PlainMessage(value, None, headers, milliseconds=time.time_ns() // 10**6)
        with self._lock:
            event = (self._json if is_json else self._own).read_general(message, str(uuid.uuid4()))
            # A table's topic needs the entity's key, and an Avro topic must get nothing but Avro.
            if self.source.table or (is_json and self.source.format == "avro"):
                return [self._write(event)] if event else []
        return [Outgoing(None, value, headers)]

    def _kept(self, headers: Mapping[str, str]) -> Headers:
        """CloudEvents' and those that the source reads. The others may hold credentials."""
        kept = {f"ce_{name[3:].lower()}": unquote(headers[name]) for name in headers if name.lower().startswith("ce-")}
        kept |= {name: headers[name] for name in self._headers if name in headers}
        if headers.get("Content-Type", "").startswith("application/cloudevents"):
            kept["content-type"] = "application/cloudevents+json"
        return [(name, value.encode(errors="replace")) for name, value in kept.items()]


def _split(body: bytes) -> list[bytes]:
    """One value, an array of them, or one a line. Each keeps its bytes."""
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        if body.startswith(b"["):
            return [bytes(item) for item in msgspec.json.decode(body, type=list[msgspec.Raw])]
        lines = [line.strip() for line in body.split(b"\n") if line.strip()]
        msgspec.json.decode(lines[0] if lines else b"", type=msgspec.Raw)
        return lines
    return [body]
