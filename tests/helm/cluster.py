"""A real kube-apiserver with etcd, and Helm. There is no kubelet and no controller."""

import os
import shutil
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
import trustme
from ruamel.yaml import YAML

from rejoinder.cluster.local_kafka.node import HOST, Leash, free_ports
from tests.kafka.service import until

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "rejoinder"
TOKEN = "only-for-this-test"


def tool(name):
    found = shutil.which(name, path=f"{ROOT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return found or pytest.fail(f"{name} is not installed; `make tools` fetches it with micromamba", pytrace=False)


def helm(*arguments, config=None):
    environment = os.environ | {"KUBECONFIG": str(config or os.devnull)}
    command = [tool("helm"), *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=280)


def values_file(folder, values):
    YAML(typ="safe").dump(values, folder / "values.yaml")
    return folder / "values.yaml"


def rendered(folder, values, *options, release="shop"):
    """By kind and name."""
    done = helm("template", release, CHART, *options, "--values", values_file(folder, values))
    assert done.returncode == 0, done.stderr
    return {(d["kind"], d["metadata"]["name"]): d for d in YAML(typ="safe").load_all(done.stdout) if d}


@contextmanager
def _running(command, log):
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    leash = Leash("kill", "-9", str(process.pid))
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        leash.release()


@contextmanager
def kubernetes(folder):
    """Gives a client of its API, and the path of a kubeconfig."""
    client, peer, port = free_ports(3)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    leaf = authority.issue_cert(HOST)
    leaf.private_key_pem.write_to_path(folder / "key.pem")
    leaf.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    (folder / "tokens.csv").write_text(f"{TOKEN},admin,admin,system:masters\n")
    etcd = [tool("etcd"), f"--data-dir={folder / 'etcd'}", "--unsafe-no-fsync", "--log-level=warn"]
    etcd += [f"--{flag}-urls=http://{HOST}:{client}" for flag in ("listen-client", "advertise-client")]
    etcd += [f"--{flag}-urls=http://{HOST}:{peer}" for flag in ("listen-peer", "initial-advertise-peer")]
    etcd += [f"--initial-cluster=default=http://{HOST}:{peer}"]
    flags = {
        "etcd-servers": f"http://{HOST}:{client}",
        "bind-address": HOST,
        "advertise-address": HOST,
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": folder / "cert.pem",
        "tls-private-key-file": folder / "key.pem",
        "token-auth-file": folder / "tokens.csv",
        "service-account-issuer": "test",
        "service-account-key-file": folder / "key.pem",
        "service-account-signing-key-file": folder / "key.pem",
        "service-cluster-ip-range": "10.96.0.0/24",
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "clusters": [
            {"name": "test", "cluster": {"server": f"https://{HOST}:{port}", "certificate-authority": "ca.pem"}}
        ],
    }
    YAML(typ="safe").dump(config, folder / "kubeconfig")
    (folder / "kubeconfig").chmod(0o600)
    with ExitStack() as stack:
        stack.enter_context(_running(etcd, folder / "etcd.log"))
        command = [tool("kube-apiserver"), *(f"--{flag}={value}" for flag, value in flags.items())]
        server = stack.enter_context(_running(command, folder / "apiserver.log"))
        api = httpx.Client(
            base_url=f"https://{HOST}:{port}",
            headers={"Authorization": f"Bearer {TOKEN}"},
            verify=ssl.create_default_context(cafile=folder / "ca.pem"),
            trust_env=False,
            timeout=60,
        )

        def ready():
            assert server.poll() is None, (folder / "apiserver.log").read_text()[-2000:]
            try:
                return api.get("/readyz").is_success
            except httpx.TransportError:
                return False

        until(ready, "kube-apiserver", 180)
        yield api, folder / "kubeconfig"
        api.close()


def add_custom_kind(api, group, version, kind):
    """Without the real schema, which its operator would bring."""
    plural = kind.lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    api.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=definition).raise_for_status()
    until(lambda: api.get(f"/apis/{group}/{version}/{plural}").is_success, kind)
