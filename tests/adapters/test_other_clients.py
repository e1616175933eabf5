"""Kafka's own Java client and kcat feed the service and read from it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from rejoinder.cluster.local_kafka import jars
from rejoinder.cluster.local_kafka.java import find_java

APP = """
name: NAME
events:
  Alarm: {fields: {host: string}}
  Page: {fields: {host: string}}
sources:
  alarms: {topic: NAME-alarms, format: json, type: Alarm}
rules:
  page: {event: Alarm, then: [{emit: Page}]}
sinks:
  pages: {types: [Page], topic: NAME-pages, format: json, key: =host}
"""


def run(*command, given=None):
    done = subprocess.run(command, input=given, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_java_and_kcat(deploy):
    assert find_java() and shutil.which("kcat"), "this test needs a JDK from 17 on, and the package kcat"
    service = deploy(APP)
    service.start("--partitions=3").ready()
    kcat, sink = ("kcat", "-b", service.brokers), service.topics.sinks["pages"]
    run(*kcat, "-P", "-t", service.source, given='{"host": "from-kcat"}\n')

    classes = os.pathsep.join(map(str, jars.fetch(jars.pinned(), jars.cache_folder())))
    java = find_java(), "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-XX:TieredStopAtLevel=1", "-cp", classes
    output = run(*java, Path(__file__).with_name("Relay.java"), service.brokers, service.source, sink, "21")
    sent = {host: partition for _, partition, host in (line.split() for line in output if line.startswith("sent"))}
    got = [line.split(" ", 3)[1:] for line in output if line.startswith("got")]
    assert sorted(json.loads(value)["host"] for *_, value in got) == sorted([*sent, "from-kcat"])
    assert {key: partition for partition, key, _ in got if key in sent} == sent
    assert len(set(sent.values())) == 3

    assert sorted(run(*kcat, "-C", "-t", sink, "-e", "-f", r"%p %k %s\n")) == sorted(map(" ".join, got))
