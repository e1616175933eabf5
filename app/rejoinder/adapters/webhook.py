"""Sends an event as an HTTP request, signed as Standard Webhooks describes."""

import base64
import hmac
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
from multidict import CIMultiDict
from yarl import URL

from rejoinder.adapters.network import proxy_for, trusting, why_unreachable
from rejoinder.adapters.sending import NO_WHY, Excerpts, Failed, Refused, Why, as_text, folder_of, told, value_of
from rejoinder.formats.catalogue import FORMATS
from rejoinder.formats.envelope.writing import cloud_event_headers
from rejoinder.model import addresses
from rejoinder.model.application import Application
from rejoinder.model.deliveries import Computed, Template, Webhook
from rejoinder.model.problems import Mistake
from rejoinder.model.settings import Setting
from rejoinder.model.types import ID, TYPE, Event

_PASSING = (408, 409, 425, 429)  # 409 is how servers say that this Idempotency-Key is still being handled
_ROOM_FOR_CAUSES = 4096  # many servers take no more than 8 KiB of headers
_LONGEST_ANSWER = 16_384
_PLAIN_IN_HEADERS = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) not in '%"')


class WebhookSender:
    def __init__(self, hook: Webhook, timeout: float, application: Application) -> None:
        self._hook = hook
        self._timeout = timeout
        self._application = application
        self._format = FORMATS[hook.format]
        try:
            self._url = URL(addresses.url(hook.url))
        except ValueError:
            raise Mistake("this is not a web address", hook.url.place) from None
        self._fixed = CIMultiDict({"User-Agent": f"rejoinder/{version('rejoinder')}"})
        if self._url.user or self._url.password:
            login = f"{self._url.user or ''}:{self._url.password or ''}"
            self._fixed["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        self._fixed.update({n: addresses.header_value(v) for n, v in hook.headers.items() if isinstance(v, Setting)})
        self._keys = addresses.signing_keys(hook.secret) if hook.secret else []
        self._tls = trusting(hook.ca_file, folder_of(application))
        self._proxy = proxy_for(str(self._url))
        parts = [hook.url, hook.secret, *hook.path, *hook.query.values(), *hook.headers.values(), *_leaves(hook.body)]
        self._excerpts = Excerpts(parts, self._secret_pieces())
        self._session: aiohttp.ClientSession | None = None

    def _secret_pieces(self) -> list[str]:
        """An error page often repeats the path or the query, which is where many services put the key."""
        url = self._url
        login = self._fixed.get("Authorization", "").rpartition(" ")[2]
        pieces = [url.host or "", *url.parts, *url.raw_parts, url.raw_query_string, *url.query.values()]
        return [login, url.user or "", url.password or "", url.raw_host or "", *pieces]

    async def send(self, event: Event, envelope: bytes, why: Why = NO_WHY) -> None:
        body, content_type = self._body(event, envelope)
        url = self._address(event)
        headers = self._headers(event, body, content_type, why)
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(self._timeout),
        )
        try:
            async with self._session.request(
                self._hook.method, url, data=body, headers=headers, allow_redirects=False, proxy=self._proxy
            ) as response:
                answer = await _beginning(response)
        except TimeoutError:
            raise Failed(f"the webhook gave no answer within {self._timeout:g} s") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Failed(f"the webhook cannot be reached: {why_unreachable(error)}") from None
        status = response.status
        if 300 <= status < 400:
            raise Refused(f"the webhook answered {status}, and redirects are not followed")
        if status >= 400:
            reason = f"the webhook answered {status}{self._excerpts.of(answer, event)}"
            if status >= 500 or status in _PASSING:
                raise Failed(reason, _seconds_in(response.headers.get("Retry-After", "")))
            raise Refused(reason)

    def _address(self, event: Event) -> URL:
        url = self._url.with_user(None)
        if steps := [as_text(value_of(part, event)) for part in self._hook.path]:
            if any(step in ("", ".", "..") for step in steps):
                raise Refused("a step of the webhook's `path` is empty, `.` or `..`")
            path = "/".join([url.raw_path.rstrip("/"), *(quote(step, safe="") for step in steps)])
            url = url.with_path(path, encoded=True, keep_query=True)
        query = {name: value_of(part, event) for name, part in self._hook.query.items()}
        return url.extend_query({name: as_text(value) for name, value in query.items() if value is not None})

    def _body(self, event: Event, envelope: bytes) -> tuple[bytes, str]:
        if self._hook.body is not None:
            if isinstance(body := _fill(self._hook.body, event), str):
                return body.encode(), "text/plain; charset=utf-8"
            return msgspec.json.encode(body), "application/json"
        written = envelope if self._format.writes_envelopes else self._format.write(self._application, event)
        return written, self._format.content_type

    def _headers(self, event: Event, body: bytes, content_type: str, why: Why) -> CIMultiDict[str]:
        identity = quote(event[ID], safe=_PLAIN_IN_HEADERS)
        headers = CIMultiDict({"Content-Type": content_type, "Idempotency-Key": identity})
        if not self._format.writes_envelopes:  # the body has no room for the type and the time
            facts = cloud_event_headers(self._application.name.resolve(), event[TYPE], event, content_type)
            headers.update({f"ce-{n[3:]}": quote(v, safe=_PLAIN_IN_HEADERS) for n, v in facts if n.startswith("ce_")})
        for name, text in told(why, _ROOM_FOR_CAUSES).items():
            headers[f"Rejoinder-{name}"] = text if name == "Causes" else quote(text, safe=_PLAIN_IN_HEADERS)
        headers.update(self._fixed)
        for name, part in self._hook.headers.items():
            if isinstance(part, Computed) and (value := part.value(event)) is not None:
                headers[name] = "".join(c if c.isprintable() else " " for c in as_text(value)).strip()
        if self._keys:
            now = str(int(time.time()))
            digests = [hmac.digest(key, f"{identity}.{now}.".encode() + body, "sha256") for key in self._keys]
            headers["webhook-id"] = identity
            headers["webhook-timestamp"] = now
            headers["webhook-signature"] = " ".join(f"v1,{base64.b64encode(one).decode()}" for one in digests)
        return headers

    async def close(self) -> None:
        if self._session:
            await self._session.close()


async def _beginning(response: aiohttp.ClientResponse) -> bytes:
    """The status has settled the matter, so a body that breaks off or never ends changes nothing."""
    answer = b""
    with suppress(aiohttp.ClientError, OSError):
        while len(answer) < _LONGEST_ANSWER and (more := await response.content.read(_LONGEST_ANSWER)):
            answer += more
    return answer


def _seconds_in(retry_after: str) -> float:
    with suppress(ValueError, OverflowError):
        if retry_after.isdecimal():
            return float(retry_after)
        if moment := parsedate_tz(retry_after):
            return max(0, mktime_tz(moment) - time.time())
    return 0


def _fill(template: Template, event: Event) -> Any:
    if isinstance(template, dict):
        return {name: _fill(value, event) for name, value in template.items()}
    if isinstance(template, list):
        return [_fill(item, event) for item in template]
    return value_of(template, event) if isinstance(template, Setting | Computed) else template


def _leaves(template: Template) -> Iterator[object]:
    if isinstance(template, dict | list):
        for inner in template.values() if isinstance(template, dict) else template:
            yield from _leaves(inner)
    else:
        yield template
