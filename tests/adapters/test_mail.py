"""Mail sinks against aiosmtpd."""

import json

import pytest
from aiosmtpd.smtp import AuthResult

from rejoinder.cluster.local_kafka.node import HOST, free_ports
from tests.adapters.conftest import AWKWARD_IDS, WHY
from tests.adapters.servers import MailServer

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")
HEADERS = {"From", "To", "Subject", "Date", "Message-ID", "X-Rejoinder-Event-Id", "Auto-Submitted", "MIME-Version"}
HEADERS |= {"Content-Type", "Content-Transfer-Encoding"}


@pytest.fixture
def server():
    with MailServer() as running:
        yield running


def email(server, keys):
    return f'email: {{host: "{HOST}:{server.port}", {keys}}}'


def test_a_mail(outlet, server):
    keys = 'from: "Zoë <shop@example.com>", to: [=who, ops@example.com], cc: =tags, subject: =text, body: =text'
    text = "Grüße\n.\n" + "long " * 400
    assert (
        outlet(email(server, keys)).send(
            who='"Lee, Ann" <ann@example.com>; b@bücher.example', tags=["c@example.com"], text=text
        )
        is None
    )
    (mail,) = server.mails
    assert mail.to == ["ann@example.com", "b@xn--bcher-kva.example", "ops@example.com", "c@example.com"]
    assert (mail.sender, mail.message["From"]) == ("shop@example.com", "Zoë <shop@example.com>")
    assert mail.message["To"].addresses[0].display_name == "Lee, Ann"
    assert mail.message.get_content().replace("\r\n", "\n").rstrip("\n") == text


def test_with_no_subject_or_body_it_holds_the_envelope_and_a_repeat_has_the_same_id(outlet, server):
    sink = outlet(email(server, "to: ops@example.com"))
    for identity in ("e1", "e2", "e1"):
        sink.send(identity)
    first, second, repeat = (mail.message for mail in server.mails)
    assert (first["Subject"], first["X-Rejoinder-Event-Id"]) == ("Page", "e1")
    assert json.loads(repeat.get_content()) == json.loads(sink.envelope)
    assert first["Message-ID"] == repeat["Message-ID"] != second["Message-ID"]


@pytest.mark.parametrize("line_break", ["\r\n", "\n", "\r", "\x85", "\u2028", "\x0b", "\0", "=?utf-8?q?=0D=0A?="])
def test_a_line_break_never_enters_a_header(outlet, server, line_break):
    sink, text = outlet(email(server, "to: =who, subject: =text")), f"Hi{line_break}Bcc: x@example.com"
    assert sink.send(text, text=text, who="ann@example.com") is None
    message = server.mails[0].message
    assert set(message.keys()) == HEADERS
    assert message["Subject"] == (text if line_break.isprintable() else "Hi Bcc: x@example.com")
    for who in (f"ann@example.com{line_break}Bcc: x@example.com", f'"A{line_break}Bcc: x" <ann@example.com>'):
        assert "`to` is not a mail address" in sink.send(who=who).reason
    assert len(server.mails) == 1


def test_a_mail_to_nobody_is_a_dead_letter(outlet, server):
    assert outlet(email(server, "to: =who")).send() == ("the mail has no recipient: `to` is empty", 1)


def test_refused_recipients(outlet, server):
    server.refusals = {"gone@example.com": "550 no such user", "full@example.com": "452 try later"}
    sink = outlet(email(server, "to: =tags"), "retry: 2s")
    assert sink.send(tags=["gone@example.com"]) == ("the mail server refuses a recipient with 550: no such user", 1)
    assert sink.send(tags=["ann@example.com", "full@example.com"]).attempts > 1
    assert not server.mails
    assert "for 1 of 2 recipients" in sink.send(tags=["gone@example.com", "ann@example.com"]).reason
    assert [mail.to for mail in server.mails] == [["ann@example.com"]]


@pytest.mark.parametrize("mode", ["starttls", "implicit"])
def test_tls_and_login(outlet, tls, monkeypatch, mode):
    def judge(server, session, envelope, mechanism, login):
        return AuthResult(success=(login.login, login.password) == (b"ann", b"s3cret-word"), handled=False)

    options = {"tls_context": tls} if mode == "starttls" else {"ssl_context": tls, "auth_require_tls": False}
    with MailServer(authenticator=judge, **options) as server:
        keys = f'to: ops@example.com, tls: {mode}, username: ann, password: "${{env:WORD}}"'
        trusting = email(server, f"{keys}, ca_file: ca.pem")
        monkeypatch.setenv("WORD", "wrong-word")
        assert outlet(trusting, "retry: 0").send().reason == "the mail server refuses the user name or password (535)"
        monkeypatch.setenv("WORD", "s3cret-word")
        assert "its certificate is not trusted" in outlet(email(server, keys), "retry: 0").send().reason
        assert outlet(trusting).send() is None
        assert [mail.tls for mail in server.mails] == [True]


def test_it_never_falls_back_to_clear_text(outlet, server):
    undelivered = outlet(email(server, "to: ops@example.com, tls: starttls"), "retry: 0").send()
    assert "does not offer STARTTLS" in undelivered.reason
    assert not server.mails


def test_a_server_that_is_down_is_tried_again(outlet):
    undelivered = outlet(f"email: {{host: {HOST}, port: {free_ports(1)[0]}, to: ops@example.com}}", "retry: 1s").send()
    assert undelivered.reason == "the mail server cannot be reached: connection refused"
    assert undelivered.attempts > 1


@pytest.mark.parametrize("causes", [AWKWARD_IDS, AWKWARD_IDS[:1], AWKWARD_IDS[-1:], [f"in-0-{n}" for n in range(100)]])
def test_it_says_why_and_an_id_stays_text(outlet, server, causes):
    assert outlet(email(server, "to: ops@example.com")).send(why=WHY | {"causes": causes}) is None
    message = server.mails[0].message
    assert set(message) == HEADERS | {"X-Rejoinder-Rule", "X-Rejoinder-Version", "X-Rejoinder-Causes"}
    assert (message["X-Rejoinder-Rule"], message["X-Rejoinder-Version"]) == ("größe", "3")
    assert json.loads(message["X-Rejoinder-Causes"]) == causes
