"""What the literals of adapters must look like. `check` tests those that are fixed, and the worker the rest.

Each function raises Mistake, and shows the setting as written: never what the environment made of it.
"""

import base64
import binascii
import re
from email.headerregistry import Address
from urllib.parse import urlsplit

from rejoinder.model.problems import Mistake, nearest
from rejoinder.model.settings import Setting

SMTP_PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_MAILBOX = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~.-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})*"
_RECIPIENT = re.compile(rf' *(?:({_MAILBOX})|(?:"([^"]*)" *|([^"<>,;@]*))<({_MAILBOX})>) *(?:[,;] *|$)')
_LONGEST_RECIPIENTS = 10_000


def url(setting: Setting) -> str:
    written = setting.resolve().strip()
    try:
        parts = urlsplit(written)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and written.isprintable():
            parts.hostname.encode("idna")
            return written
    except ValueError:
        pass
    raise Mistake("this is not a web address", setting.place, "it must begin with https:// or http:// and a host")


def header_value(setting: Setting) -> str:
    written = setting.resolve().strip()  # a secret read from a file often ends in a line break
    if not written.isprintable():
        raise Mistake("a header cannot hold a line break or another control character", setting.place)
    return written


def signing_keys(setting: Setting) -> list[bytes]:
    """Standard Webhooks writes a secret as `whsec_` and Base64, and its libraries take the Base64 alone too.

    Other receivers take any text as the key itself. Base64 alone could be meant either way, so it gives both keys.
    """
    written = setting.resolve().strip()
    key = written.encode()
    if written.startswith("whsec_"):
        try:
            key = base64.b64decode(written[6:].rstrip("=") + "==")
        except (binascii.Error, ValueError):
            raise Mistake("a secret that begins with `whsec_` must go on in Base64", setting.place) from None
    if not key:
        raise Mistake("this secret is empty", setting.place)
    bare = written.rstrip("=")
    is_base64 = re.fullmatch(r"[A-Za-z0-9+/]+", bare) and len(bare) % 4 != 1
    return [key, base64.b64decode(bare + "==")] if is_base64 else [key]


def host_and_port(setting: Setting) -> tuple[str, int | None]:
    found = re.fullmatch(
        r"(?:\[([0-9a-fA-F:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::(\d{1,5}))?", setting.resolve().strip()
    )
    if not found or not 0 < int(found[3] or 1) < 2**16:
        raise Mistake("this is not a host", setting.place, "write it as smtp.example.com or smtp.example.com:587")
    return found[1] or found[2], int(found[3]) if found[3] else None


def port(setting: Setting) -> int:
    written = setting.resolve().strip()
    if not (re.fullmatch(r"[0-9]{1,5}", written) and 0 < int(written) < 2**16):
        raise Mistake("this is not a port: a number from 1 to 65535", setting.place)
    return int(written)


def tls_mode(setting: Setting) -> str:
    if (written := setting.resolve().strip()) not in SMTP_PORTS:
        raise Mistake(f"`{setting}` is not a way to use TLS", setting.place, nearest(written, SMTP_PORTS))
    return written


def recipients(setting: Setting) -> list[Address]:
    if (found := parse_recipients(setting.resolve().strip())) is None:
        raise Mistake("this is not a mail address", setting.place, "write ops@example.com or Ops <ops@example.com>")
    return found


def parse_recipients(text: str) -> list[Address] | None:
    """None unless all of the text is addresses. The standard library's parsers guess, and this must not."""
    found = []
    at = 0
    if not text.isprintable() or "=?" in text or len(text) > _LONGEST_RECIPIENTS:  # an encoded word can hide a break
        return None
    while at < len(text):
        if not (one := _RECIPIENT.match(text, at)):
            return None
        user, _, domain = (one[1] or one[4]).rpartition("@")
        try:
            found.append(Address((one[2] or one[3] or "").strip(), user, domain.encode("idna").decode()))
        except ValueError:
            return None
        at = one.end()
    return found
