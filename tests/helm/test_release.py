"""The chart on a real API server, and its workloads on a real Kafka."""

import json
import time

import pytest

from tests.helm.cluster import CHART, add_custom_kind, helm, kubernetes, rendered, values_file
from tests.helm.pods import running, running_hooks
from tests.kafka.service import envelope, until

EXAMPLE = (CHART / "example" / "app.yaml").read_text()
NAMESPACE = "strict"


def order_is_reported(service, order, timeout=90):
    service.send(envelope("Ordered", time.time_ns() // 1000, order=order, customer="c"))
    found = until(lambda: [r for r in service.responses() if r["data"]["order"] == order], "the response", timeout)
    return found[0]["data"]


def test_the_rendered_workloads_give_the_examples_responses_with_every_probe_answering(deploy, brokers, tmp_path):
    service = deploy(EXAMPLE)
    values = {"kafka": {"brokers": brokers, "partitions": 2}, "application": {"params": {"limit": "1s"}}}
    found = rendered(tmp_path, values, release=service.name)
    deployments = [resource for (kind, _), resource in found.items() if kind == "Deployment"]
    with running(tmp_path, deployments, lambda *identity: found[identity]) as containers:
        assert set(containers) == {"worker", "console"}
        until(lambda: all(container.probes_pass() for container in containers.values()), "the probes", 180)
        assert order_is_reported(service, 1) == {"order": 1, "customer": "c"}
        assert (
            'rejoinder_responses_total{rule="ship-in-time",sink="responses"} 1'
            in containers["worker"].get("/metrics").text
        )
        assert [container.stop() for container in containers.values()] == [0, 0]
        assert "ready" in [json.loads(line)["message"] for line in containers["worker"].log.splitlines()]


@pytest.fixture
def cluster(tmp_path):
    (tmp_path / "cluster").mkdir()
    with kubernetes(tmp_path / "cluster") as (api, config):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        api.post("/api/v1/namespaces", json={"metadata": {"name": NAMESPACE, "labels": labels}}).raise_for_status()
        api.post(f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts", json={"metadata": {"name": "default"}})
        add_custom_kind(api, "keda.sh", "v1alpha1", "ScaledObject")
        add_custom_kind(api, "monitoring.coreos.com", "v1", "ServiceMonitor")
        add_custom_kind(api, "monitoring.coreos.com", "v1", "PrometheusRule")
        yield api, config


@pytest.mark.timeout(900)
def test_install_upgrade_and_removal_in_a_restricted_namespace(cluster, deploy, brokers, tmp_path):
    (api, config), service = cluster, deploy(EXAMPLE)
    values = {
        "kafka": {"brokers": brokers, "partitions": 2},
        "roles": {"sense": {"replicas": 2}, "rules": {"autoscaling": {"enabled": True}}},
        "ingress": {"enabled": True, "host": "rules.example.com", "sourcePaths": ["/alarms"], "tlsSecret": "tls"},
        "networkPolicy": {"enabled": True, "egress": [{"ports": [{"port": 9092}]}]},
        "monitoring": {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")},
    }

    def find(kind, name):
        return api.get(f"/api/v1/namespaces/{NAMESPACE}/{kind.lower()}s/{name}").raise_for_status().json()

    def listed(group, plural):
        return api.get(f"/{group}/namespaces/{NAMESPACE}/{plural}").json()["items"]

    def release(*command):
        done = helm(command[0], "shop", *command[1:], "--namespace", NAMESPACE, config=config)
        assert "warning" not in done.stderr.lower()
        return done

    def apply(verb, text):
        application = {"name": service.name, "files": {"app.yaml": text}, "params": {"limit": "1s"}}
        return release(verb, CHART, "--values", values_file(tmp_path, values | {"application": application}))

    def succeeds(done):
        assert done.returncode == 0, done.stderr

    with running_hooks(tmp_path, api, NAMESPACE, find) as hooks:
        succeeds(apply("install", EXAMPLE))
        deployments, tokens = listed("apis/apps/v1", "deployments"), find("Secret", "shop-rejoinder-console")["data"]
        assert len(deployments) == 3
        for deployment in deployments:  # only pods are refused; for their templates there would be just a warning
            pod = {"metadata": {"name": "trial"}, "spec": deployment["spec"]["template"]["spec"]}
            assert api.post(f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All", json=pod).status_code == 201
        del pod["spec"]["securityContext"]
        assert api.post(f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All", json=pod).status_code == 403

        with running(tmp_path, [d for d in deployments if "console" not in d["metadata"]["name"]], find) as workers:
            succeeds(release("test"))
            assert order_is_reported(service, 1)["customer"] == "c"

            assert apply("upgrade", EXAMPLE.replace("ordered.customer", "ordered.custmer")).returncode
            assert any(name == "check" and "did you mean `customer`?" in log for name, _, log in hooks)
            assert find("ConfigMap", "shop-rejoinder-application")["data"] == {"app.yaml": EXAMPLE}

            succeeds(apply("upgrade", EXAMPLE.replace("=ordered.customer", "=upper(ordered.customer)")))
            assert [d["metadata"]["generation"] for d in listed("apis/apps/v1", "deployments")] == [1, 1, 1]
            assert find("Secret", "shop-rejoinder-console")["data"] == tokens
            assert order_is_reported(service, 2)["customer"] == "C"
            assert all(worker.probes_pass() for worker in workers.values())

            values["kafka"]["partitions"], values["workers"] = 3, {"stopFirst": True}
            succeeds(apply("upgrade", EXAMPLE))
            assert service.epoch().partitions == 3 and order_is_reported(service, 3)["customer"] == "c"
            assert [each["spec"]["maxReplicaCount"] for each in listed("apis/keda.sh/v1alpha1", "scaledobjects")] == [3]
            strategies = [each["spec"]["strategy"]["type"] for each in listed("apis/apps/v1", "deployments")]
            assert sorted(strategies) == ["Recreate", "Recreate", "RollingUpdate"]

            values["workers"], values["roles"]["rules"]["volume"] = {}, {"persistent": True}
            succeeds(apply("upgrade", EXAMPLE))
            assert len(listed("apis/apps/v1", "statefulsets")) == 1 and len(listed("apis/apps/v1", "deployments")) == 2
        succeeds(release("uninstall"))
    kinds = {
        "apis/apps/v1": ["deployments", "statefulsets"],
        "apis/batch/v1": ["jobs"],
        "api/v1": ["configmaps", "secrets", "services"],
    }
    assert [item for group, plurals in kinds.items() for plural in plurals for item in listed(group, plural)] == []
