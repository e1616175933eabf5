"""The mistakes. Each makes one, requires that it shows, and applies the remedy that `status` or `deploy` names."""

import json

import httpx
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from rejoinder.cluster.clock import wall
from rejoinder.cluster.probe import END
from tests.deploy.shop import edited
from tests.faults.mistakes.site import TASKS
from tests.helm.alerts import assert_alerts, scrape

OPERATOR, LOST_RECORDS, LOST_RESPONSES = (
    "RejoinderNeedsAnOperator",
    "RejoinderLostSourceRecords",
    "RejoinderLostResponses",
)


def _refused(site, text, words):
    for options in (["--dry-run"], []):
        done = site.deploy(text, *options)
        assert done.status == 2 and words in done.err, done.out + done.err


def _way_back(site):
    """Past the version that waits, also after a restart."""
    if site.rng.random() < 0.5:
        site.restart()
    site.send()
    site.catch_up()  # the old version runs on
    if site.rng.random() < 0.7:
        site.roll_back()
    else:  # as Helm does it
        assert site.deploy(site.text, "--wait=0").status == 0
        site.await_version()
    assert site.command("history", "--json").json[-2]["state"] == "skipped"


# Deploys


def deploy_and_roll_back(site):
    text = site.text + "  more: {event: Shipped, correlation: Order, when: count(Shipped) > 9, then: [{emit: Large}]}\n"
    assert site.deploy(text, "--wait=0").status == 0
    site.send()
    site.roll_back()


def deploy_an_incompatible_schema(site):
    text = edited(site.text, "Overdue: {fields: {order: long}}", "Overdue: {fields: {order: long, total: long}}")
    text = edited(text, "{order: =placed.order}", "{order: =placed.order, total: =placed.total}")
    subject = f"{site.topic('typed')}-value"
    _refused(site, text, f"the new schema of {subject} incompatible")
    assert site.deploy(text, "--wait=0", REJOINDER_SCHEMA_REGISTRY="").status == 0  # from where no registry is known
    site.shows(f"{subject} incompatible", "rejoinder rollback", OPERATOR, subject)
    _way_back(site)


def deploy_a_topic_without_rights(site):
    topic = site.topic(f"new-{site.time}")
    section, entry, right = site.rng.choice(
        [("sources:\n", "format: json", "Read"), ("sinks:\n", "types: [Large]", "Write")]
    )
    text = edited(site.text, section, f"{section}  new: {{topic: {topic}, {entry}}}\n")
    site.deny("all", topic)
    _refused(site, text, f"the right to {right} the {section[:-3]} topic {topic}")
    site.allow_all()
    site.stop()
    assert site.deploy(text, "--wait=0").status == 0
    site.deny("all", topic)
    site.start()
    site.shows(f"the right to {right}", "rejoinder rollback", OPERATOR, topic)
    _way_back(site)
    site.allow_all()


def deploy_python_that_workers_lack(site):
    text = site.text + "services: {geo: {python: 'json:dumps', takes: [Placed]}}\n"
    assert site.deploy(text, "--restart", "--wait=0").status == 0
    site.shows("lack the Python of the service geo", "rejoinder rollback", OPERATOR, "geo")
    _way_back(site)


def deploy_a_service_that_no_worker_runs(site):
    text = site.text + "  more: {event: Shipped, correlation: Order, when: count(Shipped) > 9, then: [{emit: Large}]}\n"
    assert site.deploy(text + "services: {extra: {rules: [more]}}\n", "--wait=0").status == 0
    site.shows("no worker can run the service extra", "--role extra", OPERATOR, "extra")
    _way_back(site)


# Sinks


def _others_go_on(site, sink):
    other = "typed" if sink == "plain" else "plain"
    before = site.count(other)
    site.send(orders=80)
    site.catch_up()
    assert site.count(other) > before


def make_the_registry_refuse(site):
    site.catch_up()
    site.collect()
    site.stop()
    site.registry.clear()
    subject = f"{site.topic('typed')}-value"
    schema = {"type": "record", "name": "Overdue", "fields": [{"name": "order", "type": "string"}]}
    httpx.post(
        f"{site.registry.url}/subjects/{subject}/versions", json={"schema": json.dumps(schema)}
    ).raise_for_status()
    site.registry.set_compatibility("BACKWARD")
    site.start()
    _others_go_on(site, "typed")
    site.shows("answers 409", "rejoinder redrive", LOST_RESPONSES, site.topic("typed"))
    site.registry.set_compatibility("NONE")
    site.redrive()
    site.registry.set_compatibility("BACKWARD")
    site.restart()  # or it would ask the registry again only some seconds later


def delete_a_sink(site):
    site.catch_up()
    site.collect(sink := site.rng.choice(["plain", "typed"]))
    site.delete(topic := site.topic(sink))
    _others_go_on(site, sink)
    site.shows(f"the sink topic {topic} does not exist", "rejoinder redrive", OPERATOR, topic)
    site.service.create(topic, site.rng.randint(1, 4))
    site.redrive()


def forbid_a_sink(site):
    site.catch_up()
    site.deny(site.rng.choice(["write", "all"]), topic := site.topic(sink := site.rng.choice(["plain", "typed"])))
    site.shows(f"the right to Write the sink topic {topic}", "Grant it", OPERATOR, topic)
    if site.rng.random() < 0.5:
        site.restart()
    _others_go_on(site, sink)
    site.allow_all()
    site.redrive()


# Sources


def _recreate(site, topic):
    site.service.create(topic, site.rng.randint(TASKS, 6), retention_ms=-1)


def recreate_a_source(site):
    site.catch_up()
    site.delete(topic := site.topic(site.rng.choice(["shop", "side"])))
    if site.rng.random() < 0.6:  # else it comes back at once
        site.shows(f"the source topic {topic} does not exist", "Create it", OPERATOR, topic)
        site.restart()
        assert not site.service.probe.partitions_if_any(topic), "a worker made it again"
    _recreate(site, topic)
    site.send()
    site.shows(f"{topic} was deleted and made again", "publish them again", LOST_RECORDS, topic)


def recreate_a_source_during_a_stop(site):
    """With more records than were read before, so that the old positions are in the new topic too."""
    site.catch_up()
    site.stop()
    site.delete(topic := site.topic("shop"))
    _recreate(site, topic)
    site.send(orders=400)
    site.start()
    site.shows(f"{topic} was deleted and made again", "publish them again", LOST_RECORDS, topic)


def deploy_without_a_deleted_source(site):
    site.catch_up()
    site.delete(topic := site.topic("side"))
    site.send()
    site.shows(f"the source topic {topic} does not exist", "deploy a version without", OPERATOR, topic)
    assert site.deploy(edited(site.text, f"  side: {{topic: {topic}, format: json}}\n", ""), "--wait=0").status == 0
    site.await_version()
    site.catch_up()
    assert "Create it first" in site.command("rollback", 1).err
    _recreate(site, topic)
    site.roll_back()


def forbid_a_source(site):
    site.deny(site.rng.choice(["read", "all"]), topic := site.topic(site.rng.choice(["shop", "side"])))
    site.shows(f"the right to Read the source topic {topic}", "Grant it", OPERATOR, topic)
    site.send()
    if site.rng.random() < 0.5:
        site.restart()
    site.allow_all()


def let_records_expire(site):
    site.catch_up()
    site.stop()
    site.send(lost=True)
    topic = site.topic("shop")
    places = [(topic, number) for number in range(site.service.probe.partitions(topic))]
    ends = [TopicPartition(*place, end) for place, end in site.service.probe.offsets(places, END).items()]
    admin = AdminClient(site.service.settings.for_librdkafka())  # an older one may remember a topic since deleted
    for done in admin.delete_records(ends).values():
        done.result()
    site.start()
    site.shows("were deleted before they were read", "a longer retention", LOST_RECORDS, topic)


def send_an_odd_record(site):
    site.send(extra=[("Priced", {"order": -1, "price": "9" * 4300}), ("Priced", {"order": -1, "price": "7"})])
    site.shows("a step of `label` became a dead letter", "Mend the rule", "RejoinderDeadLetters", "label")


# The application's own


def forbid_an_own_topic(site):
    topic = site.topic(site.rng.choice(["rules.changelog", "rules.inbox", "sense.changelog", "progress"]))
    site.deny("write", topic)
    site.send()
    site.shows(f"the right to Write the topic {topic}" * (topic[-15:] != "sense.changelog"), "Grant", OPERATOR, topic)
    site.worker.until(lambda: site.worker.metric("rejoinder_task_restarts_total"), "a task to fail")
    assert_alerts(scrape(site.worker), firing=["RejoinderTimeIsBehind"])  # a task that fails keeps its watermark
    site.allow_all()


def forbid_the_transactions(site):
    site.deny("all", site.topic("rules."), "transactional_id", "prefixed")
    site.send()
    site.shows("Transactional Id authorization failed", "Grant the missing right", OPERATOR, "rules")
    site.allow_all()


def delete_the_dead_letters(site):
    """The worker makes them again by itself."""
    site.service.admin.delete_topics([site.service.topics.dead_letters])[site.service.topics.dead_letters].result()
    send_an_odd_record(site)


def set_a_quota(site):
    """The backlog is several times what the quota lets through within one transaction's timeout."""
    site.catch_up()
    site.set_quota(100_000)
    site.stop()
    site.send(orders=4000, padding=400)
    site.start()
    site.shows("a quota throttles", "producer_byte_rate", OPERATOR, site.name)
    for _ in range(4):
        passed = site.service.time()
        site.worker.until(lambda: site.service.time() > passed, "progress under the quota")  # noqa: B023
    assert site.worker.metric("rejoinder_task_restarts_total") <= TASKS, "a task of sense may fail once, as it meets it"
    site.set_quota(None)


ALL = (
    deploy_and_roll_back,
    deploy_an_incompatible_schema,
    deploy_a_topic_without_rights,
    deploy_python_that_workers_lack,
    deploy_a_service_that_no_worker_runs,
    make_the_registry_refuse,
    delete_a_sink,
    forbid_a_sink,
    recreate_a_source,
    recreate_a_source_during_a_stop,
    deploy_without_a_deleted_source,
    forbid_a_source,
    let_records_expire,
    send_an_odd_record,
    forbid_an_own_topic,
    forbid_the_transactions,
    delete_the_dead_letters,
    set_a_quota,
)


def make(site, mistake):
    """Afterwards the service has caught up, and `status` finds nothing."""
    site.began = wall()
    site.send()
    mistake(site)
    site.send()
    site.catch_up()
    site.is_well()
