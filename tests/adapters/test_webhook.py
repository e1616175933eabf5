"""Webhook sinks against a real HTTP server, and the retries that all three kinds of sink share."""

import base64
import json
import time
from email.utils import formatdate
from urllib.parse import parse_qs

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from rejoinder.adapters.network import proxy_for
from rejoinder.cluster.local_kafka.node import HOST, free_ports
from rejoinder.model.problems import Mistake
from tests.adapters.conftest import AWKWARD_IDS, WHY
from tests.adapters.servers import Endpoint


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


def in_turn(*answers):
    remaining = list(answers)
    return lambda request: remaining.pop(0)


def test_it_posts_the_envelope_with_the_id_as_idempotency_key(outlet, endpoint):
    sink = outlet(f"webhook: {endpoint.url}/hook")
    assert sink.send("a b\n€") is None
    (request,) = endpoint.requests
    assert (request.method, request.path, request.body) == ("POST", "/hook", sink.envelope)
    assert request.headers["Idempotency-Key"] == "a%20b%0A%E2%82%AC"
    assert request.headers["Content-Type"] == "application/json"


def test_the_reference_library_verifies_the_signature(outlet, endpoint, monkeypatch):
    monkeypatch.setenv("KEY", secret := "whsec_" + base64.b64encode(b"k" * 32).decode())
    outlet(f'webhook: {{url: "{endpoint.url}", secret: "${{env:KEY}}"}}').send()
    (request,) = endpoint.requests
    assert Webhook(secret).verify(request.body, dict(request.headers))["id"] == "e1"
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(request.body.replace(b"disk", b"desk"), dict(request.headers))


def test_a_secret_without_its_prefix_is_verified_both_as_base64_and_as_text(outlet, endpoint):
    secret = base64.b64encode(b"k" * 32).decode()
    outlet(f'webhook: {{url: "{endpoint.url}", secret: "{secret}"}}').send()
    (request,) = endpoint.requests
    for key in (secret, secret.encode()):
        assert Webhook(key).verify(request.body, dict(request.headers))["id"] == "e1"


@pytest.mark.parametrize(
    ("excluded", "url", "is_direct"),
    [
        ("hooks.test:8443", "https://hooks.test:8443/a", True),
        ("hooks.test:8443", "https://hooks.test/a", False),
        ("other, .test:443", "https://hooks.test/a", True),
        ("hooks.test", "https://hooks.test:8443/a", True),
        ("[2001:db8::1]:8443", "https://[2001:db8::1]:8443/a", True),
    ],
)
def test_no_proxy_may_name_a_port(monkeypatch, excluded, url, is_direct):
    monkeypatch.setenv("https_proxy", "http://proxy.test")
    monkeypatch.setenv("no_proxy", excluded)
    assert proxy_for(url) == (None if is_direct else "http://proxy.test")


def test_no_reason_shows_an_address_or_a_header_that_is_written_in_the_file(outlet, endpoint):
    def repeat(request):
        return 404, {}, f"{request.headers['Host']} {request.path.upper()} {request.headers['X-Key']}".encode()

    endpoint.answer = repeat
    sink = f"""webhook: {{url: "{endpoint.url}/T0/hush?key=a%2Fhush", headers: {{X-Key: '="hush-" + text'}}}}"""
    reason = outlet(sink).send().reason
    assert reason.startswith("the webhook answered 404: ***")
    assert not any(piece in reason.lower() for piece in ("hush", "t0", HOST))


@pytest.mark.parametrize(
    ("body", "sent", "content_type"),
    [
        ("=text", 'say "hi"', "text/plain; charset=utf-8"),
        ("=count + 1", "2", "application/json"),
        (
            "{a: =text, b: [1, '1', true, null, =due]}",
            '{"a":"say \\"hi\\"","b":[1,"1",true,null,"2026-03-02T00:00:00Z"]}',
            "application/json",
        ),
    ],
)
def test_bodies(outlet, endpoint, body, sent, content_type):
    outlet(f'webhook: {{url: "{endpoint.url}", body: {body}}}').send(text='say "hi"', due="2026-03-02T00:00:00Z")
    assert (endpoint.requests[0].body.decode(), endpoint.requests[0].headers["Content-Type"]) == (sent, content_type)


@pytest.mark.parametrize(("form", "piece"), [("json", b'{"text":"disk full"'), ("xml", b"<text>disk full</text>")])
def test_bare_formats_carry_type_and_time_in_headers(outlet, endpoint, form, piece):
    outlet(f"webhook: {endpoint.url}", f"format: {form}").send()
    (request,) = endpoint.requests
    assert piece in request.body
    assert (request.headers["ce-type"], request.headers["ce-time"]) == ("Page", "2026-03-01T10:00:00Z")


def test_an_events_text_stays_text_in_path_query_and_headers(outlet, endpoint):
    parts = "path: [items, =text], query: {q: =text, none: =who}, headers: {X-Text: =text}"
    sink = outlet(f'webhook: {{url: "{endpoint.url}/v1/?k=1", method: PUT, {parts}}}')
    assert sink.send(text="../a?b&c\r\nX-Other: 1") is None
    (request,) = endpoint.requests
    path, query = request.path.split("?", 1)
    assert (request.method, path) == ("PUT", "/v1/items/..%2Fa%3Fb%26c%0D%0AX-Other%3A%201")
    assert parse_qs(query) == {"k": ["1"], "q": ["../a?b&c\r\nX-Other: 1"]}
    assert (request.headers["X-Text"], request.headers["X-Other"]) == ("../a?b&c  X-Other: 1", None)
    assert "`path`" in sink.send(text="..").reason


def test_it_backs_off_and_repeats_the_same_request(outlet, endpoint):
    endpoint.answer = in_turn(500, 503, 429, 408, 204)
    sink = outlet(f"webhook: {endpoint.url}")
    assert sink.send() is None
    assert len({(request.body, request.headers["Idempotency-Key"]) for request in endpoint.requests}) == 1
    assert [0.75 <= pause / most <= 1 for pause, most in zip(sink.pauses, (0.5, 1, 2, 4), strict=True)] == [True] * 4


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(outlet, endpoint, as_date):
    endpoint.answer = in_turn((429, {"Retry-After": formatdate(time.time() + 120) if as_date else "120"}, b""), 200)
    sink = outlet(f"webhook: {endpoint.url}")
    assert sink.send() is None
    assert sum(sink.pauses) == pytest.approx(120, abs=10)


def test_retry_after_holds_the_next_response_back_too(outlet, endpoint):
    endpoint.answer = in_turn((503, {"Retry-After": "60"}, b""), 200)
    sink = outlet(f"webhook: {endpoint.url}", "retry: 0")
    assert (sink.send().attempts, sink.send(), sink.pauses) == (1, None, [60])


def test_a_backlog_gets_its_time_once(outlet, endpoint):
    endpoint.answer = lambda request: (500, {}, b"out of\norder")
    sink = outlet(f"webhook: {endpoint.url}", "retry: 2m")
    assert sink.send(written=1).reason == "the webhook answered 500: out of order"
    assert sum(sink.pauses) == pytest.approx(120)
    assert sink.send(written=2).attempts == 1
    assert sink.send().attempts > 5  # a new response has its own two minutes
    endpoint.answer = in_turn(200, 500, 200)
    assert (sink.send(written=3), sink.send(written=4)) == (None, None)


@pytest.mark.parametrize("status", [301, 307, 400, 404])
def test_refusals_and_redirects_are_final(outlet, endpoint, status):
    endpoint.answer = lambda request: (status, {"Location": "/elsewhere"}, b"")
    undelivered = outlet(f"webhook: {endpoint.url}").send()
    assert (undelivered.attempts, len(endpoint.requests)) == (1, 1)
    assert f"answered {status}" in undelivered.reason


def test_a_silent_endpoint_times_out(outlet, endpoint):
    endpoint.answer = lambda request: endpoint.closing.wait() and 200
    undelivered = outlet(f"webhook: {endpoint.url}", "timeout: 100ms", "retry: 0").send()
    assert undelivered.reason == "the webhook gave no answer within 0.1 s"


def test_certificates_are_verified(outlet, tls):
    with Endpoint(tls=tls) as server:
        assert "its certificate is not trusted" in outlet(f"webhook: {server.url}", "retry: 0").send().reason
        assert outlet(f'webhook: {{url: "{server.url}", ca_file: ca.pem}}').send() is None


def test_no_reason_shows_what_came_from_the_environment(outlet, endpoint, monkeypatch):
    sink = 'webhook: {url: "${env:URL}", headers: {X-Key: "Key ${env:KEY}"}}', "retry: 0"
    monkeypatch.setenv("KEY", "s3cret-key\n")
    monkeypatch.setenv("URL", endpoint.url.replace("//", "//ann:s3cret-word@") + "/hooks/s3cret-path?k=s3cret-query")
    endpoint.answer = lambda r: (404, {}, f"no {r.path} for {r.headers['X-Key']} {r.headers['Authorization']}".encode())
    assert outlet(*sink).send().reason == "the webhook answered 404: no /***/***?*** for *** Basic ***"
    assert endpoint.requests[0].headers["Authorization"] == "Basic " + base64.b64encode(b"ann:s3cret-word").decode()
    monkeypatch.setenv("URL", f"http://{HOST}:{free_ports(1)[0]}/s3cret")
    assert outlet(*sink).send().reason == "the webhook cannot be reached: connection refused"
    monkeypatch.setenv("URL", "s3cret")
    with pytest.raises(Mistake, match="not a web address") as raised:
        outlet(*sink)
    assert "s3cret" not in str(raised.value.problem)


def test_a_foreign_record_in_the_outbox_is_a_dead_letter(outlet, endpoint):
    assert "`count`" in outlet(f"webhook: {endpoint.url}").send(count="many").reason
    assert not endpoint.requests


def test_it_says_why_in_headers_that_any_server_takes(outlet, endpoint):
    sink = outlet(f"webhook: {endpoint.url}")
    assert sink.send(why=WHY) is None
    assert sink.send(why={"causes": [f"{n:096}" for n in range(100)]}) is None
    first, second = (request.headers for request in endpoint.requests)
    assert (first["Rejoinder-Rule"], first["Rejoinder-Version"]) == ("gr%C3%B6%C3%9Fe", "3")
    assert json.loads(first["Rejoinder-Causes"]) == AWKWARD_IDS
    assert list(map(int, json.loads(second["Rejoinder-Causes"]))) == list(range(60, 100))
