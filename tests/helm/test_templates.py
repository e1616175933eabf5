"""What the chart renders."""

import json
import re

import promql_parser
import pytest
from ruamel.yaml import YAML

from rejoinder_agents.metrics import REGISTRY
from tests.helm.cluster import CHART, ROOT, helm, rendered, values_file

KAFKA = {"kafka": {"brokers": "kafka:9092"}}
PRODUCTION = ("--values", CHART / "values-production.yaml")
APP = "name: orders\nsources:\n  a: {topic: a}\nrules:\n  r: {event: A, when: n > 1, then: []}\n"


def test_it_passes_lint_and_has_the_version_and_the_example_of_the_package():
    assert helm("lint", "--strict", CHART, *PRODUCTION).returncode == 0
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.M)[1]
    assert YAML(typ="safe").load(CHART / "Chart.yaml")["appVersion"] == version
    assert (CHART / "example/app.yaml").read_text() == (ROOT / "app/rejoinder/starter/app.yaml").read_text()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "kafka.brokers is required"),
        ({"kafka": {"broker": "kafka:9092"}}, "broker"),
        (KAFKA | {"workers": {"autoscaling": {"enabled": True, "minReplicas": 0}}}, "minReplicas"),
        (KAFKA | {"workers": {"autoscaling": {"enabled": True, "minReplicas": 5}}}, "more than its maximum, 4"),
        (KAFKA | {"application": {"path": "/a", "existingConfigMap": "b"}}, "give only one of"),
        (KAFKA | {"application": {"files": {"a/b.yaml": ""}}}, "a/b.yaml"),
        (KAFKA | {"workers": {"volume": {"size": "large"}}}, "size"),
        (KAFKA | {"workers": {"volume": {"persistent": True}, "stopFirst": True}}, "upgrade first"),
    ],
)
def test_wrong_values_are_refused(tmp_path, values, message):
    done = helm("template", "shop", CHART, "--values", values_file(tmp_path, values))
    assert done.returncode
    assert message in done.stderr


def test_workers_restart_for_python_sources_and_sinks_but_not_for_rules(tmp_path):
    def workers(files, **more):
        values = KAFKA | {"application": {"files": files, **more}}
        return rendered(tmp_path, values)["Deployment", "shop-rejoinder-worker"]

    before = workers({"app.yaml": APP})
    assert workers({"app.yaml": APP.replace("n > 1", "n > 2"), "more.yaml": "rules: {}"}, params={"a": 1}) == before
    assert workers({"app.yaml": APP.replace("topic: a", "topic: b")}) != before
    assert workers({"app.yaml": APP, "geo.py": "def f(): pass"}) != before


def test_history_is_learned_or_left_out_only_if_asked(tmp_path):
    for asked in (True, False):
        found = rendered(tmp_path, KAFKA | {"application": {"cold": asked, "learnHistory": asked}})
        assert ("--cold" in str(found["Job", "shop-rejoinder-deploy"])) == asked
        assert ("--learn-history" in str(found["Deployment", "shop-rejoinder-worker"])) == asked


def test_files_stay_text(tmp_path):
    files = {"app.yaml": "rules: {{ fail 1 }}\n---\n\tkind: Secret \n", "a.sql": "  x"}
    assert (
        rendered(tmp_path, KAFKA | {"application": {"files": files}})["ConfigMap", "shop-rejoinder-application"]["data"]
        == files
    )


def test_an_icalendar_file_from_windows_reaches_the_pods_and_restarts_none(tmp_path):
    def release(text):
        (tmp_path / "off.ics").write_bytes(text.encode())
        values = KAFKA | {"application": {"files": {"app.yaml": APP}}}
        return rendered(tmp_path, values, "--set-file", rf"application.files.off\.ics={tmp_path}/off.ics")

    text = "\ufeffBEGIN:VCALENDAR\r\nX-WR-CALNAME:Bü\r\n ro\r\nEND:VCALENDAR\r\n"
    before, after = release("BEGIN:VCALENDAR\r\n"), release(text)
    assert after["ConfigMap", "shop-rejoinder-application"]["data"]["off.ics"] == text
    assert after["Deployment", "shop-rejoinder-worker"] == before["Deployment", "shop-rejoinder-worker"]


@pytest.mark.parametrize(
    ("application", "volume"), [({"path": "/opt/shop"}, None), ({"existingConfigMap": "mine"}, "mine")]
)
def test_an_application_from_elsewhere(tmp_path, application, volume):
    found = rendered(tmp_path, KAFKA | {"application": application})
    pod = found["Deployment", "shop-rejoinder-worker"]["spec"]["template"]["spec"]
    assert {v["name"]: v.get("configMap", {}).get("name") for v in pod["volumes"]}.get("application") == volume
    assert pod["containers"][0]["args"][1] == application.get("path", "/applications/shop")
    assert not any("application" in name for _, name in found)


def test_scaling_follows_the_sources_lag_up_to_the_partitions(tmp_path):
    roles = {"Fraud_Checks": {"autoscaling": {"enabled": True, "maxReplicas": 99}}}
    found = rendered(tmp_path, {"application": {"files": {"app.yaml": APP}}, "roles": roles}, *PRODUCTION)
    scaled = [resource["spec"] for (kind, _), resource in found.items() if kind == "ScaledObject"]
    assert sorted((spec["minReplicaCount"], spec["maxReplicaCount"]) for spec in scaled) == [(1, 12), (2, 12), (2, 12)]
    for spec in scaled:
        assert "replicas" not in found["Deployment", spec["scaleTargetRef"]["name"]]["spec"]
        [trigger] = spec["triggers"]
        assert [trigger["metadata"][key] for key in ("consumerGroup", "sasl", "tls")] == [
            "orders.sense",
            "scram_sha512",
            "enable",
        ]
        assert ("TriggerAuthentication", trigger["authenticationRef"]["name"]) in found
    assert all(re.fullmatch("[a-z][a-z0-9-]{0,62}", name) for _, name in found)


def test_each_worker_has_a_volume_for_its_state_and_knows_its_node(tmp_path):
    kept = {"volume": {"persistent": True, "storageClass": "fast"}, "autoscaling": {"enabled": True}}
    found = rendered(tmp_path, KAFKA | {"roles": {"sense": {"env": [{"name": "A", "value": "b"}]}, "rules": kept}})
    sense, rules = found["Deployment", "shop-rejoinder-sense"], found["StatefulSet", "shop-rejoinder-rules"]
    pods = [workload["spec"]["template"]["spec"] for workload in (sense, rules)]
    for [worker] in (pod["containers"] for pod in pods):
        [folder] = [mount["mountPath"] for mount in worker["volumeMounts"] if mount["name"] == "state"]
        assert f"--data-dir={folder}" in worker["args"]
        assert {"name": "REJOINDER_NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}} in worker["env"]
    assert {"name": "A", "value": "b"} in pods[0]["containers"][0]["env"]
    assert [{"name": "state", "emptyDir": {}} in pod["volumes"] for pod in pods] == [True, False]
    [claim] = rules["spec"]["volumeClaimTemplates"]
    assert (claim["metadata"]["name"], claim["spec"]["storageClassName"]) == ("state", "fast")
    assert found["ScaledObject", "shop-rejoinder-rules"]["spec"]["scaleTargetRef"]["kind"] == "StatefulSet"


def triggers(found, component):
    return [one["metadata"] for one in found["ScaledObject", f"shop-rejoinder-{component}"]["spec"]["triggers"]]


def test_keda_gets_broker_names_that_resolve_in_its_own_namespace(tmp_path):
    found = rendered(tmp_path, {}, *PRODUCTION, "--namespace", "retail")
    assert triggers(found, "sense")[0]["bootstrapServers"] == "events-kafka-bootstrap.retail.svc:9093"
    found = rendered(tmp_path, {"kafka": {"brokers": "a, b.kafka:1,10.0.0.1:2"}}, *PRODUCTION, "--namespace", "retail")
    assert triggers(found, "sense")[0]["bootstrapServers"] == "a.retail.svc,b.kafka:1,10.0.0.1:2"


def test_respond_scales_on_its_outboxes(tmp_path):
    def lags(component, text, **values):
        found = rendered(tmp_path, KAFKA | {"application": {"files": {"app.yaml": text}}, **values})
        return [(trigger["consumerGroup"], trigger["lagThreshold"]) for trigger in triggers(found, component)]

    scaled, paging = {"autoscaling": {"enabled": True}}, APP + "sinks: {pager: {types: [A], command: [page]}}\n"
    sources, outboxes = ("orders.sense", "10000"), ("orders.respond", "500")
    assert lags("respond", paging, roles={"respond": scaled}) == [outboxes]
    assert lags("worker", paging, workers=scaled) == [sources, outboxes]
    assert lags("worker", APP + "sinks: {log: {types: [A], topic: log}}\n", workers=scaled) == [sources]


def test_alerts_and_the_dashboard_are_valid_promql_over_real_metrics(tmp_path):
    found = rendered(tmp_path, {}, *PRODUCTION)
    [alerts] = found["PrometheusRule", "shop-rejoinder"]["spec"]["groups"]
    panels = json.loads(found["ConfigMap", "shop-rejoinder-dashboard"]["data"]["rejoinder.json"])["panels"]
    queries = [panel["targets"][0]["expr"].replace("$__rate_interval", "5m") for panel in panels]
    queries += [rule["expr"] for rule in alerts["rules"]]
    for query in queries:
        promql_parser.parse(query)
    used = {re.sub("_(total|bucket)$", "", name) for query in queries for name in re.findall(r"rejoinder_\w+", query)}
    assert len(used) > 10
    assert used <= {family.name for family in REGISTRY.collect()}
