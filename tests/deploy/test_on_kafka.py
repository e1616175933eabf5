"""Deploys to real workers on a real broker."""

import signal
from concurrent.futures import ThreadPoolExecutor, wait
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from rejoinder.cluster.clock import wall
from rejoinder.cluster.local_kafka.node import HOST
from rejoinder.cluster.topics import Topics
from rejoinder.cluster.versions.errors import Conflict
from rejoinder.cluster.versions.ledger import Proposal
from rejoinder.cluster.versions.store import Versions
from rejoinder.model.times import SECOND
from tests.commands import rejoinder
from tests.deploy import load
from tests.deploy.shop import SHOP, edited
from tests.kafka.service import canonical, envelope, until

ECHO = """
time: {lateness: 200ms}
events:
  Ping: {fields: {n: long}}
  Pong: {fields: {n: long}}
sources:
  north: {topic: NAME.north, format: json, http: /north}
rules:
  echo: {event: Ping, then: [{emit: Pong}]}
"""


@pytest.fixture
def versioned(deploy):
    """Gives a service and its versions. The topics that later versions make go with the test too."""
    made = []

    def make(app):
        service = deploy(app)
        made.append((service, versions := Versions(service.settings, service.compiled)))
        return service, versions

    yield make
    for service, versions in made:
        for worker in service.workers:
            worker.kill()
        every = [Topics(versions.compiled(version.number)) for version in versions.history()]
        names = {name for topics in every for name in (*topics.of_tasks(), *topics.sources.values())}
        wait(service.admin.delete_topics([*names]).values(), 30)


def cli(service, verb, *arguments):
    return rejoinder(verb, service.app, *arguments, "--brokers", service.brokers)


def store(service, versions, text, author="ann", **options):
    files = service.compiled.files.edited({"app.yaml": text.replace("NAME", service.name)})
    return versions.deploy(files, len(versions.history()), author, **options).number


def test_three_workers_under_load_and_two_kills_respond_as_one_process_with_the_same_instants(versioned, request):
    service, versions = versioned(load.FIRST)
    traffic = load.Load(service, rate=300)
    request.addfinalizer(traffic.stop)
    workers = [service.start("--partitions=3") for _ in range(3)]

    def wait_until_each_has_a_share():
        until(lambda: all(worker.metric("rejoinder_tasks", role="sense") == 1 for worker in workers), "shares", 150)

    wait_until_each_has_a_share()
    service.wait_for_responses(100)
    assert versions.wait(store(service, versions, load.EDITED), 90).in_effect

    # One dies while the others have stopped to agree on the instant.
    wait_until_each_has_a_share()
    workers[0].signal(signal.SIGSTOP)
    number, ledger = store(service, versions, load.CHANGED), versions.topic.ledger
    until(lambda: versions.latest() and any(ledger.has(Proposal(number, n, 3, 0)) for n in range(3)), "a proposal")
    workers[0].kill()
    # Another dies once there is an instant, with the next version queued behind it.
    last = store(service, versions, load.MOVED)
    until(lambda: versions.latest() and ledger.instant(number), "the instant")
    workers[1].kill()
    assert versions.wait(last, 120).in_effect

    until(lambda: traffic.last > versions.version(last).instant + SECOND, "events for the last version")
    end = traffic.end()
    service.wait_for_time(end)
    found = load.on_kafka(service)
    assert canonical(found) == canonical(load.in_one_process(service, versions, end))
    overdue = [response["data"]["order"] for response in found if response["type"] == "Overdue"]
    assert sorted(overdue) == sorted(traffic.unshipped), "no timer is lost, and none fires twice"
    assert {(r["type"], r["version"]) for r in found} >= {(k, v) for k in ("Large", "Alert") for v in (1, 2, 4)}
    assert not service.records(service.topics.dead_letters) and not workers[2].metric("rejoinder_late_events_total")


def test_deploy_history_and_rollback_as_a_user_gives_them(versioned):
    service, versions = versioned(ECHO)
    file, worker = service.app / "app.yaml", service.start("--partitions=2").ready()
    first = file.read_text()

    def answer_to(n, topic=service.source):
        service.send(envelope("Ping", wall(), n=n), topic=topic)
        service.wait_for_responses(n)
        return next((r["data"]["n"], r["version"]) for r in load.on_kafka(service) if r["data"]["n"] % 100 == n)

    assert answer_to(1) == (1, 1)
    # Its first state, and so a role that the worker has not run so far; and a second source.
    second = edited(first, "{emit: Pong}", "{emit: Pong, with: {n: =n + 100 * count(Ping)}}")
    second = edited(second, "event: Ping,", "event: Ping, correlation: All,")
    second = edited(second, "sources:\n", f"sources:\n  south: {{topic: {service.name}.south, format: json}}\n")
    second = edited(second, "events:\n", "events:\n  Hello: {fields: {}}\n")
    file.write_text(second + "correlations:\n  All: {match: {Ping: n > 0}, expire: 1h}\n")
    done = cli(service, "deploy", "-m", "Count them", "--author=bob", "--wait=120")
    assert done.status == 0 and "added    source south" in done.out, done.err
    assert "but not from south, which this version adds\nVersion 2 is in effect, from 20" in done.out
    assert answer_to(2, f"{service.name}.south") == (202, 2), "it has counted the first too"
    posted = Request(f"http://{HOST}:{worker.port}/north", envelope("Hello", wall()).encode())
    with build_opener(ProxyHandler({})).open(posted, timeout=30) as answer:
        assert answer.status == 202, "POSTs are checked by the deployed types"

    file.write_text(first)
    stale = cli(service, "deploy", "--author=ann")
    assert stale.status == 2 and "overwrite what bob changed in version 2" in stale.err
    assert "removed  source south" in stale.out and versions.latest().number == 2

    assert worker.stop() == 0
    older = service.start().ready()
    assert "follows the deployed version 2, by bob; its own files are those of version 1" in older.log
    assert answer_to(3) == (303, 2)

    back = cli(service, "rollback", "1", "--reset=echo", "--author=ann", "--wait=120")
    assert "reset    rule echo" in back.out and "Version 3 is in effect" in back.out, back.err
    assert answer_to(4) == (4, 3)
    listed = cli(service, "history", "--json").json
    assert [(v["number"], v["message"], v["state"]) for v in listed] == [
        (1, "First start", "in effect"),
        (2, "Count them", "in effect"),
        (3, "Roll back to version 1", "in effect"),
    ]


def test_a_version_that_is_refused_changes_nothing(versioned):
    service, versions = versioned(SHOP)
    file, export = service.app / "app.yaml", service.folder / "export"
    store(service, versions, SHOP)
    python = SHOP + "services: {geo: {python: 'json:dumps', takes: [Placed]}}\n"
    for text, said in (
        (edited(SHOP, "total >= 0", "totl >= 0"), "did you mean `total`"),
        (edited(SHOP, "promise", "limit"), "deadline needs --reset deadline"),
        (python, "the Python of the service geo only from their own files"),
    ):
        file.write_text(text)
        done = cli(service, "deploy")
        assert done.status == 2 and said in done.err, done.err
    assert len(service.records(service.topics.versions)) == 1

    waiting = cli(service, "deploy", "--restart", "--wait=0.1")
    assert waiting.status == 1 and "Version 2 is stored" in waiting.out, "no worker runs"
    assert "added    service geo" in cli(service, "history", "2").out
    assert cli(service, "history", "1", "--export", export).status == 0
    assert (export / "app.yaml").read_text() == SHOP


def test_of_several_who_deploy_at_once_one_wins_and_the_others_are_told(versioned):
    service, versions = versioned(SHOP)
    store(service, versions, SHOP)

    def attempt(seconds):
        files = service.compiled.files.edited({"app.yaml": edited(SHOP, "10s", f"{seconds}s")})
        try:
            return Versions(service.settings, service.compiled).deploy(files, 1, f"author {seconds}").author
        except Conflict as conflict:
            return conflict

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(attempt, range(1, 5)))
    [winner] = [outcome for outcome in outcomes if isinstance(outcome, str)]
    assert [version.author for version in versions.history()] == ["ann", winner]
    assert all(f"{winner} deployed version 2" in str(outcome) for outcome in outcomes if outcome is not winner)


def test_a_version_with_new_python_waits_for_a_worker_that_has_it(versioned):
    service, versions = versioned(ECHO)
    worker = service.start("--partitions=1").ready()
    text = ECHO + "services: {twice: {python: 'twice:answer', takes: [Ping], emits: [Pong]}}\n"
    number = store(service, versions, text, restart=True)
    worker.until(lambda: "cannot run version 2: its own files lack the Python of the service twice" in worker.log, "it")
    service.send(envelope("Ping", wall(), n=1))
    service.wait_for_responses(1)
    assert versions.latest().instant is None and worker.stop() == 0

    (service.app / "app.yaml").write_text(text.replace("NAME", service.name))
    (service.app / "twice.py").write_text("def answer(e): return {'type': 'Pong', 'data': {'n': 2 * e['data']['n']}}\n")
    service.start()
    assert versions.wait(number, 120).in_effect
    service.send(envelope("Ping", wall(), n=5))
    service.wait_for_responses(3)
    assert sorted((r["data"]["n"], r["version"]) for r in load.on_kafka(service)) == [(1, 1), (5, 2), (10, 2)]


def test_tasks_without_a_source_partition_do_not_put_off_a_deploy_on_old_events(versioned):
    text = edited(ECHO, "lateness: 200ms", "lateness: 200ms, idle: 1d")
    service, versions = versioned(text)
    service.create(service.source, 1, retention_ms=-1)
    then, worker = wall() - 3600 * SECOND, service.start("--partitions=3").ready()

    def ping(number):
        service.send(envelope("Ping", then + number * SECOND, n=number))

    ping(0)
    service.wait_for_responses(1)
    number = store(service, versions, text + "  again: {event: Ping, then: [{emit: Pong}]}\n")
    worker.until(lambda: versions.latest().instant is not None, "an instant")
    assert versions.latest().instant == then + 1
    ping(5)
    assert versions.wait(number, 60).in_effect
    assert [response["data"]["n"] for response in service.wait_for_responses(3)] == [0, 5, 5]
