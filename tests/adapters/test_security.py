"""TLS and SASL against a real broker that demands them."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AclBinding

from rejoinder.cluster.clock import wall
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.local_kafka.node import HOST, free_ports
from rejoinder.cluster.probe import Probe
from rejoinder.cluster.settings import KafkaSettings, read_settings
from rejoinder_agents.runtime.group import Member
from tests.adapters.secure_kafka import PASSWORD, secure_kafka
from tests.commands import rejoinder
from tests.kafka.service import Service, envelope

APP = """
name: NAME
events:
  Alarm: {fields: {n: int}}
  Page: {fields: {n: int}}
rules:
  page: {event: Alarm, then: [{emit: Page}]}
"""


def ways_in(kafka):
    trust = {"brokers": kafka.sasl, "tls_ca_file": kafka.folder / "ca.pem"}
    login = trust | {"sasl_username": "ann", "sasl_password": PASSWORD}
    client = {"oauth_token_url": kafka.oauth.url, "oauth_client_id": "worker", "oauth_client_secret": PASSWORD}
    files = {"tls_cert_file": kafka.folder / "client.pem", "tls_key_file": kafka.folder / "client.key"}
    return {
        "scram": login | {"sasl_mechanism": "scram-sha-512"},
        "plain": login | {"sasl_mechanism": "PLAIN"},
        "oauth": trust | client | {"sasl_mechanism": "OAUTHBEARER", "oauth_scope": "kafka", "oauth_extensions": "a=b"},
        "iam": trust | {"brokers": kafka.msk, "sasl_mechanism": "aws_msk_iam", "aws_region": "eu-west-1"},
        "mutual": trust | files | {"brokers": kafka.mutual, "tls_key_password": PASSWORD},
    }


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """AWS's SDK finds nothing of the machine's, and asks no server."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return monkeypatch


def test_a_broker_that_demands_tls_and_sasl(tmp_path, aws):
    """One test, so that a parallel run starts this broker once."""
    aws.setenv("AWS_ACCESS_KEY_ID", "ann")
    aws.setenv("AWS_SECRET_ACCESS_KEY", PASSWORD)
    with secure_kafka(tmp_path) as kafka:
        service = Service(kafka.plain, tmp_path, APP)
        try:
            make_and_grant_what_topics_prints(service)
            the_service_works_over_tls_and_scram(service, kafka)
            the_service_goes_on_with_iam(service, kafka)
            asyncio.run(both_libraries_connect_in_every_way(service, kafka))
            each_mistake_is_one_line_that_names_its_setting(kafka)  # last: its retries keep the broker busy
        finally:
            for worker in service.workers:
                worker.kill()
                print(worker.log)


def make_and_grant_what_topics_prints(service):
    """So the worker may create nothing. `publish` and `tail` need one right more each."""
    needs = rejoinder("topics", service.app, "--partitions=1", "--json").json
    for topic in needs["topics"]:
        service.create(topic["name"], topic["partitions"] or 1, **topic["config"])
    acls = [tuple(acl.values()) for acl in needs["acls"]]
    acls += [
        ("topic", service.source, "literal", ["Write"]),
        ("topic", *service.topics.sinks.values(), "literal", ["Read"]),
    ]
    words = {"transactionalId": "transactional_id", "prefix": "prefixed", "DescribeConfigs": "describe_configs"}
    bindings = [
        AclBinding(
            words.get(kind, kind), name, words.get(pattern, pattern), "User:*", "*", words.get(right, right), "allow"
        )
        for kind, name, pattern, rights in acls
        for right in rights
    ]
    for done in service.admin.create_acls(bindings).values():
        done.result()


def the_service_works_over_tls_and_scram(service, kafka):
    service.env |= {f"REJOINDER_{name.upper()}": str(value) for name, value in ways_in(kafka)["scram"].items()}
    worker = service.start("--partitions=1", "--log-level=debug")
    worker.until(lambda: worker.get("/readyz")[0] == 200, "the worker to be ready", timeout=200)
    (events := service.folder / "events.jsonl").write_text(envelope("Alarm", wall(), n=7))
    assert "published 1 event" in service.cli("publish", events, "--shift-to-now").stderr
    service.wait_for_responses(1)
    assert '"data":{"n":7}' in service.cli("tail", "--no-follow").stdout
    assert (worker.stop(), PASSWORD in worker.log) == (0, False)


def the_service_goes_on_with_iam(service, kafka):
    del service.env["REJOINDER_SASL_USERNAME"], service.env["REJOINDER_SASL_PASSWORD"]
    service.env |= {name: value for name, value in os.environ.items() if name.startswith(("AWS_", "BOTO_"))}
    service.env |= {f"REJOINDER_{name.upper()}": str(value) for name, value in ways_in(kafka)["iam"].items()}
    worker = service.start("--partitions=1", "--log-level=debug")
    assert "published 1 event" in service.cli("publish", service.folder / "events.jsonl", "--shift-to-now").stderr
    service.wait_for_responses(2)
    assert (worker.stop(), PASSWORD in worker.log, "X-Amz-" in worker.log) == (0, False, False)


async def both_libraries_connect_in_every_way(service, kafka):
    async def agent(stream):
        async for _ in stream:
            pass

    async def join(name, settings):
        topic, assigned = service.topics.changelog("sense"), asyncio.Queue()
        await asyncio.to_thread(Probe(settings, name, timeout=30).reach, topic)
        member = Member(settings, name, topic, 1, service.folder, assigned.put_nowait, agent)
        running = asyncio.create_task(member.run())
        try:
            assert await asyncio.wait_for(assigned.get(), 60) == {0}, name
        finally:
            running.cancel()
            await member.leave(5)

    await asyncio.gather(
        *(join(f"{service.name}.{name}", KafkaSettings(**way)) for name, way in ways_in(kafka).items())
    )


def each_mistake_is_one_line_that_names_its_setting(kafka):
    ways = ways_in(kafka)
    mistakes = [
        (ways["scram"] | {"sasl_password": "s3cret"}, "REJOINDER_SASL_PASSWORD"),
        (ways["scram"] | {"sasl_mechanism": "SCRAM-SHA-256"}, "REJOINDER_SASL_MECHANISM"),
        (ways["scram"] | {"tls_ca_file": kafka.folder / "other-ca.pem"}, "REJOINDER_TLS_CA_FILE"),
        (ways["scram"] | {"brokers": kafka.plain}, "REJOINDER_SECURITY_PROTOCOL"),
        (ways["oauth"] | {"oauth_client_secret": "s3cret"}, "_CLIENT_SECRET"),
        (ways["iam"] | {"aws_region": "us-east-2"}, "REJOINDER_AWS_REGION"),
        ({"brokers": kafka.mutual, "tls_ca_file": kafka.folder / "ca.pem"}, "REJOINDER_TLS_CERT_FILE"),
        ({"brokers": kafka.sasl}, "whether it needs TLS or SASL"),
        ({"brokers": f"{HOST}:{free_ports(1)[0]}"}, "Connection refused"),
    ]

    def complaint(settings):
        with pytest.raises(CannotRun) as raised:
            Probe(KafkaSettings(**settings), "test").reach("any")
        return str(raised.value)

    with ThreadPoolExecutor(len(mistakes)) as pool:
        for line, (_, expected) in zip(pool.map(complaint, [m[0] for m in mistakes]), mistakes, strict=True):
            assert (expected in line, "\n" in line, "s3cret" in line) == (True, False, False), line


@pytest.fixture
def variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("REJOINDER_")]:
        monkeypatch.delenv(name)
    return lambda text: [monkeypatch.setenv(*f"REJOINDER_{pair}".split("=", 1)) for pair in text.split()]


LOGIN = "SASL_MECHANISM=PLAIN SASL_USERNAME=ann SASL_PASSWORD=s3cret"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("SASL_MECHANISM=PLAIN SASL_PASSWORD=s3cret", "PLAIN needs REJOINDER_SASL_USERNAME"),
        ("SASL_PASSWORD=s3cret", "REJOINDER_SASL_PASSWORD is set, but REJOINDER_SASL_MECHANISM is not"),
        ("SASL_MECHANISM=GSSAPI", "REJOINDER_SASL_MECHANISM: .*SCRAM-SHA-512"),
        ("SASL_MECHANISM=OAUTHBEARER", "needs REJOINDER_OAUTH_TOKEN_URL and"),
        (f"{LOGIN} SECURITY_PROTOCOL=SSL", "is SSL, but REJOINDER_SASL_MECHANISM is set"),
        ("SASL_MECHANISM=AWS_MSK_IAM SECURITY_PROTOCOL=SASL_PLAINTEXT", "AWS_MSK_IAM needs TLS"),
        ("SECURITY_PROTOCOL=SASL_SSL", "REJOINDER_SASL_MECHANISM is not set"),
        ("TLS_CA_FILE=absent.pem", "REJOINDER_TLS_CA_FILE: cannot read the file absent.pem"),
        ("TLS_KEY_FILE=-----BEGIN-s3cret", "takes the name of a file"),
        (f"TLS_CA_FILE={__file__}", "holds no PEM certificate"),
        (f"TLS_CA_FILE={__file__} SECURITY_PROTOCOL=PLAINTEXT", "TLS files are set, but"),
        (f"TLS_CERT_FILE={__file__} TLS_KEY_PASSWORD=s3cret", "not a PEM certificate and its key"),
        ("BROKERS=ann:s3cret@localhost:9092", "takes no user or password"),
    ],
    ids=lambda value: value.replace(__file__, "FILE"),
)
def test_settings_that_do_not_go_together(variables, given, message):
    variables(given)
    with pytest.raises(CannotRun, match=message) as raised:
        read_settings()
    assert "s3cret" not in str(raised.value)


def test_a_password_implies_tls_and_is_not_shown(variables):
    variables(LOGIN)
    settings = read_settings()
    assert settings.for_librdkafka()["security.protocol"] == "SASL_SSL"
    assert settings.for_faust()["broker_credentials"].protocol.value == "SASL_SSL"
    assert "s3cret" not in f"{settings} {settings!r} {settings.model_dump()} {settings.for_faust()}"


@pytest.mark.parametrize("said", ["SSL connection closed by peer", "Send failed: Broken pipe"])
def test_a_broker_that_hangs_up_without_a_word(said):
    assert "REJOINDER_TLS_CERT_FILE" in KafkaSettings(security_protocol="SSL").explain(f"ssl://a:1/bootstrap: {said}")


def test_iam_takes_its_region_from_the_brokers_and_says_what_it_lacks(aws):
    def settings(brokers):
        return KafkaSettings(brokers=brokers, sasl_mechanism="AWS_MSK_IAM")

    with pytest.raises(CannotRun, match="needs REJOINDER_AWS_REGION"):
        settings("kafka.invalid").for_librdkafka()
    aws.setenv("AWS_REGION", "sa-east-1")
    assert settings("b-1.shop.ab12cd.c4.kafka.eu-north-1.amazonaws.com:9098").region == "eu-north-1"
    assert settings("boot-ab12.c2.kafka-serverless.us-east-1.amazonaws.com:9098").region == "us-east-1"
    with pytest.raises(CannotRun, match="no AWS credentials to sign with: none were found"):
        settings("kafka.invalid").for_librdkafka()
