"""The body of a POST to the records of its source's topic. It knows neither the server nor Kafka."""

import base64
import binascii
import hmac
import os
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from threading import Lock
from urllib.parse import unquote

from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.limits import MOST_BYTES, too_large
from rejoinder.formats.messages import Headers, PlainMessage
from rejoinder.formats.publishing import Outgoing, writer
from rejoinder.formats.records import RecordDecoder
from rejoinder.model.application import Application
from rejoinder.model.channels import Source
from rejoinder.model.values import BadValue

TOKEN = "REJOINDER_HTTP_TOKEN"
MOST_BODY = 4 * 2**20
MOST_RECORDS = 10_000


class Posts:
    """For one source. Threads may share it. Making it reads the environment, and raises Mistake."""

    def __init__(self, source: Source, application: Application) -> None:
        assert source.http
        self.source = source
        self.path = "/" + source.http.path.resolve().strip("/")
        self._token = (source.http.token.resolve() if source.http.token else os.environ.get(TOKEN, "")).strip()
        self._decoder_for = cache(lambda name: RecordDecoder(replace(source, format=name), application))
        self._write = writer(source, application)
        self._headers = {path[7:] for path in source.paths() if path.startswith("header:")}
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
        kept = self._kept(headers)
        if not body.strip() and "ce-type" not in headers:
            raise BadValue("the body is empty")
        posted = FORMATS[self.source.format].posted_as(headers.get("Content-Type", ""))
        values = [body] if "ce-type" in headers else posted.split(body)
        if len(values) > MOST_RECORDS:
            raise BadValue(f"the body holds more than {MOST_RECORDS:,} records")
        records = []
        for number, value in enumerate(values, 1):
            try:
                records += self._record(value or None, kept, posted.name)
            except BadValue as error:
                raise BadValue(f"record {number}: {error}") if len(values) > 1 else error from None
        return records

    def _record(self, value: bytes | None, headers: Headers, posted_as: str) -> list[Outgoing]:
        if len(value or b"") > MOST_BYTES:
            raise too_large()
        message = PlainMessage(value, None, headers, milliseconds=time.time_ns() // 10**6)
        with self._lock:
            event = self._decoder_for(posted_as).read_general(message, str(uuid.uuid4()))
            # A table's topic needs the entity's key, and any topic must get nothing but its own format.
            if self.source.table or posted_as != self.source.format:
                return [self._write(event)] if event else []
        return [Outgoing(None, value, headers)]

    def _kept(self, headers: Mapping[str, str]) -> Headers:
        """CloudEvents' and those that the source reads. The others may hold credentials."""
        kept = {f"ce_{name[3:].lower()}": unquote(headers[name]) for name in headers if name.lower().startswith("ce-")}
        kept |= {name: headers[name] for name in self._headers if name in headers}
        if headers.get("Content-Type", "").startswith("application/cloudevents"):
            kept["content-type"] = "application/cloudevents+json"
        return [(name, value.encode(errors="replace")) for name, value in kept.items()]
