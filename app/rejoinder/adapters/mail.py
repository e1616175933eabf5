"""Sends an event as a plain-text mail over SMTP."""

import asyncio
import base64
import hashlib
import smtplib
import socket
from contextlib import closing, suppress
from email.charset import QP, Charset
from email.header import Header
from email.headerregistry import Address
from email.message import Message
from email.policy import compat32
from email.utils import formataddr, formatdate
from pathlib import Path

import msgspec

from rejoinder.adapters.network import is_loopback, trusting, why_unreachable
from rejoinder.adapters.sending import NO_WHY, Excerpts, Failed, Refused, Why, as_text, told, value_of
from rejoinder.model import addresses
from rejoinder.model.deliveries import Mail, Part
from rejoinder.model.problems import Mistake
from rejoinder.model.settings import Setting
from rejoinder.model.types import ID, TYPE, Event

_ROOM_FOR_CAUSES = 8192
_LONGEST_WORD = 900  # a longer one must be encoded, so that it can be folded
_LONGEST_SUBJECT = 500
# The newer policies decode `=?utf-8?q?=0A?=` in a value that they are given, which lets a line break into a header.
_POLICY = compat32.clone(linesep="\r\n")
_UTF8 = Charset("utf-8")
_UTF8.body_encoding = QP


class MailSender:
    def __init__(self, name: str, mail: Mail, timeout: float, folder: Path) -> None:
        self._name = name
        self._mail = mail
        self._timeout = timeout
        self._host, port = addresses.host_and_port(mail.host)
        port = addresses.port(mail.port) if mail.port else port
        self._mode = _tls_mode(mail, self._host, port)
        self._port = port or addresses.SMTP_PORTS[self._mode]
        self._tls = trusting(mail.ca_file, folder)
        self._user, self._password = (s.resolve().strip("\r\n") if s else "" for s in (mail.username, mail.password))
        if self._user and self._mode == "none" and not is_loopback(self._host):
            raise Mistake("with `tls: none` the password would cross the network in clear text", mail.host.place)
        if not (self._user + self._password).isascii():
            raise Mistake("the mail server's user name and password must be ASCII", mail.host.place)
        senders = addresses.recipients(mail.sender) if mail.sender else addresses.parse_recipients(self._user)
        self._sender = senders[0] if senders else Address("", "rejoinder", socket.gethostname())
        for part in (*mail.to, *mail.cc):
            if isinstance(part, Setting):
                addresses.recipients(part)
        self._excerpts = self._secrets(mail)

    def _secrets(self, mail: Mail) -> Excerpts:
        logins = [self._user, self._password, f"\0{self._user}\0{self._password}"] if self._user else []
        sent = [self._host, self._sender.addr_spec, *(base64.b64encode(login.encode()).decode() for login in logins)]
        secret = [mail.host, mail.username, mail.password, mail.sender]
        return Excerpts(secret, sent, others=[mail.subject, mail.body, *mail.to, *mail.cc])

    async def send(self, event: Event, envelope: bytes, why: Why = NO_WHY) -> None:
        to, cc = _recipients("to", self._mail.to, event), _recipients("cc", self._mail.cc, event)
        if not to and not cc:
            raise Refused("the mail has no recipient: `to` is empty")
        message = self._message(event, envelope, to, cc, why)
        try:
            await asyncio.to_thread(self._submit, list(dict.fromkeys(one.addr_spec for one in to + cc)), message)
        except smtplib.SMTPAuthenticationError as error:
            raise Failed(f"the mail server refuses the user name or password ({error.smtp_code})") from None
        except smtplib.SMTPResponseException as error:
            raise self._failure("answered", error.smtp_code, error.smtp_error) from None
        except OSError as error:
            raise Failed(f"the mail server cannot be reached: {why_unreachable(error)}") from None

    def _message(self, event: Event, envelope: bytes, to: list[Address], cc: list[Address], why: Why) -> bytes:
        mail = self._mail
        message = Message(_POLICY)
        subject = as_text(value_of(mail.subject, event)) if mail.subject else event[TYPE]
        body = as_text(value_of(mail.body, event)) if mail.body else msgspec.json.format(envelope).decode()
        identity = hashlib.sha256(f"{self._name}/{event[ID]}".encode()).hexdigest()[:32]
        for name, people in (("From", [self._sender]), ("To", to), ("Cc", cc)):
            if people:
                message[name] = ", ".join(formataddr((one.display_name, one.addr_spec)) for one in people)
        message["Subject"] = _header("Subject", subject[:_LONGEST_SUBJECT])  # type: ignore[assignment]
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = f"<{identity}@{self._sender.domain}>"  # the same on a repeat, so mailboxes drop that
        message["X-Rejoinder-Event-Id"] = _header("X-Rejoinder-Event-Id", event[ID])  # type: ignore[assignment]
        for name, text in told(why, _ROOM_FOR_CAUSES).items():
            message[f"X-Rejoinder-{name}"] = _header(f"X-Rejoinder-{name}", text)  # type: ignore[assignment]
        message["Auto-Submitted"] = "auto-generated"
        message.set_payload(body, _UTF8)
        return message.as_bytes()

    def _submit(self, recipients: list[str], message: bytes) -> None:
        with closing(self._connect()) as server:
            if self._mode == "starttls":
                server.ehlo_or_helo_if_needed()
                if not server.has_extn("starttls"):
                    raise Failed("the mail server does not offer STARTTLS; `tls: none` would send in clear text")
                server.starttls(context=self._tls)
            server.ehlo_or_helo_if_needed()
            if self._user:
                if not server.has_extn("auth"):
                    raise Failed("the mail server offers no login on this connection; check `tls` and `username`")
                server.login(self._user, self._password)
            self._hand_over(server, recipients, message)
            with suppress(OSError):  # it has the mail, whatever it makes of the goodbye
                server.quit()

    def _connect(self) -> smtplib.SMTP:
        place = self._host, self._port, socket.gethostname()
        if self._mode == "implicit":
            return smtplib.SMTP_SSL(*place, timeout=self._timeout, context=self._tls)
        return smtplib.SMTP(*place, timeout=self._timeout)

    def _hand_over(self, server: smtplib.SMTP, recipients: list[str], message: bytes) -> None:
        """A recipient who must wait makes all wait, so that a retry repeats nothing. An unknown one stops nobody."""
        if (answer := server.mail(self._sender.addr_spec))[0] != 250:
            raise self._failure("refuses the sender with", *answer)
        answers = [server.rcpt(recipient) for recipient in recipients]
        refusals = sorted(answer for answer in answers if answer[0] >= 400)
        if refusals and (refusals[0][0] < 500 or len(refusals) == len(recipients)):
            raise self._failure("refuses a recipient with", *refusals[0])
        if (answer := server.data(message))[0] != 250:
            raise self._failure("refuses the mail with", *answer)
        if refusals:
            others = len(recipients) - len(refusals)
            raise self._failure(f"took the mail for {others} of {len(recipients)} recipients, and said", *refusals[0])

    def _failure(self, verb: str, code: int, said: bytes | str) -> Exception:
        return (Refused if code >= 500 else Failed)(f"the mail server {verb} {code}{self._excerpts.of(said)}")

    async def close(self) -> None:
        """Each mail has a connection of its own."""


def _recipients(key: str, parts: tuple[Part, ...], event: Event) -> list[Address]:
    found = []
    for part in parts:
        value = value_of(part, event)
        for text in map(as_text, value if isinstance(value, list) else [value]):
            if (people := addresses.parse_recipients(text.strip())) is None:
                raise Refused(f"`{key}` is not a mail address: {text[:100]!r}")
            found += people
    return found


def _header(name: str, text: str) -> Header:
    """One line, however it is folded. What only looks like an encoded word is encoded, so that it reads as written."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    is_plain = line.isascii() and "=?" not in line and all(len(word) <= _LONGEST_WORD for word in line.split())
    return Header(line, "us-ascii" if is_plain else "utf-8", header_name=name)


def _tls_mode(mail: Mail, host: str, port: int | None) -> str:
    if mail.tls:
        return addresses.tls_mode(mail.tls)
    return "implicit" if port == 465 else "none" if is_loopback(host) and not mail.ca_file else "starttls"
