"""What `check` says of the settings of adapters. Nothing here is ever connected to."""

import pytest

from rejoinder.model.problems import InvalidApplication
from tests.adapters.conftest import PAGING

URL, MAIL = 'url: "http://127.0.0.1/"', "host: localhost, to: a@example.com"
# The keys, the text at which the error points, and a part of its message.
SINKS = [
    ("", "out", "leads nowhere"),
    (f"topic: t, webhook: {{{URL}}}", "webhook", "not both"),
    ("topic: t, retry: 1m", "retry", "takes no `retry`"),
    ("command: [a], format: json", "format", "takes no `format`"),
    ("command: [a], timeout: 0", "timeout", "more than 0"),
    ("command: [a], in_flight: 1000", "in_flight", "at most 256"),
    ("webhook: localhost/hook", "localhost", "not a web address"),
    ("webhook: =text", "=text", "no event may choose it"),
    ('webhook: "${PAGER_URL}"', "${", "${env:NAME}"),
    (f"webhook: {{{URL}, secrets: x}}", "secrets", "did you mean `secret`?"),
    (f"webhook: {{{URL}, method: GET}}", "GET", "must be `POST`"),
    (f"webhook: {{{URL}}}, format: avro", "format", "`envelope`, `json` or `xml`"),
    (f"webhook: {{{URL}, body: {{a: =txet}}}}", "txet", "did you mean `text`?"),
    (f"webhook: {{{URL}, headers: {{Host: x}}}}", "Host", "not a header"),
    (f'webhook: {{{URL}, headers: {{X: "a\\nb"}}}}', '"a', "line break"),
    (f"""webhook: {{{URL}, body: '="${{env:A}}"'}}""", "'=", "cannot read the environment"),
    ("email: {host: localhost}", "{host", "`to` is missing"),
    ("email: {host: localhost, to: receiver}", "receiver", "not a mail address"),
    ("email: {host: localhost, to: =count}", "=count", "not int"),
    ('email: {host: "smtp://localhost", to: a@example.com}', '"smtp', "not a host"),
    (f"email: {{{MAIL}, port: 0}}", "0", "not a port"),
    (f"email: {{{MAIL}, tls: startls}}", "startls", "did you mean `starttls`?"),
    (f"email: {{{MAIL}, username: ann}}", "username", "needs a `password`"),
    ("command: echo hello", "echo", "takes a list"),
    ("command: [=text]", "=text", "no event may choose it"),
    ("command: [/bin/sh, -c, =text]", "=text", "run an event's text as a program"),
]
SOURCES = [
    ("http: alarms", "alarms", "not a path"),
    ("http: /metrics", "/metrics", "the worker itself serves"),
    ("http: /a}, other: {topic: u, type: Alarm, http: /a/", "/a/", "two sources"),
    ("file: a.log", "a.log", "Avro cannot"),
    ("format: json, file: logs/*.log", "logs", "not a pattern"),
]
LINES = [(f"sinks: {{out: {{types: [Page], {keys}}}}}", *rest) for keys, *rest in SINKS]
LINES += [(f"sources: {{in: {{topic: t, type: Alarm, {keys}}}}}", *rest) for keys, *rest in SOURCES]


@pytest.mark.parametrize(("line", "culprit", "message"), LINES)
def test_an_error_names_the_place_and_the_cause(compile_text, line, culprit, message):
    with pytest.raises(InvalidApplication) as raised:
        compile_text(PAGING + line)
    (problem,) = [problem for problem in raised.value.problems if problem.severity == "error"]
    assert message in str(problem)
    assert line[problem.place.column - 1 :].startswith(culprit)


def test_all_errors_of_a_sink_come_in_one_pass(compile_text):
    with pytest.raises(InvalidApplication) as raised:
        compile_text(PAGING + "sinks: {out: {types: [Page], email: {host: a b, to: nobody, body: =txet}}}")
    assert sum(problem.severity == "error" for problem in raised.value.problems) == 3


@pytest.mark.parametrize(
    "keys",
    [
        f"webhook: {{{URL}, secret: s3cret}}",
        f"webhook: {{{URL}, headers: {{Authorization: Bearer s3cret}}}}",
        'webhook: "http://ann:s3cret@127.0.0.1/"',
        f"email: {{{MAIL}, username: ann, password: s3cret}}",
    ],
)
def test_a_secret_in_a_file_is_a_warning_that_does_not_show_it(compile_text, keys):
    (warning,) = map(str, compile_text(PAGING + f"sinks: {{out: {{types: [Page], {keys}}}}}").warnings)
    assert "${env:NAME}" in warning
    assert "s3cret" not in warning


def test_check_needs_no_variable(compile_text):
    compiled = compile_text(PAGING + 'sinks: {out: {types: [Page], webhook: "${env:NEVER_SET}"}}')
    assert (compiled.warnings, str(compiled.program.sinks["out"].topic)) == ([], "shop.out.outbox")
