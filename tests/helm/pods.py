"""Runs a pod's containers as processes, in place of a kubelet.

Mounts become folders, ports become free ones on loopback, and the environment holds only what the pod gives.
"""

import base64
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx

from rejoinder.cluster.local_kafka.node import HOST, Leash, free_ports

NODE = "node-1"
_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")


def _contents(found):
    decode = base64.b64decode if found["kind"] == "Secret" else str.encode
    return {key: decode(value) for key, value in found.get("data", {}).items()}


def _mount(folder, volume, find):
    """With the links that a kubelet makes."""
    folder.mkdir(parents=True, exist_ok=True)
    if "emptyDir" not in volume:
        source = volume.get("configMap") or volume["secret"]
        files = _contents(
            find("ConfigMap", source["name"]) if "name" in source else find("Secret", source["secretName"])
        )
        files = {item["path"]: files[item["key"]] for item in source["items"]} if "items" in source else files
        (folder / "..2026").mkdir()
        (folder / "..data").symlink_to("..2026")
        for name, content in files.items():
            (folder / "..2026" / name).write_bytes(content)
            (folder / name).symlink_to(f"..data/{name}")


class Container:
    def __init__(self, folder, pod, spec, find):
        self.spec, self._root = spec, Path(tempfile.mkdtemp(dir=folder, prefix=spec["name"]))
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in spec["volumeMounts"]:
            _mount(self._root / mount["mountPath"][1:], volumes[mount["name"]], find)
        self._ports = dict(zip((port["containerPort"] for port in spec.get("ports", ())), free_ports(2), strict=False))
        environment = {"HOME": str(self._root / "tmp"), "TMPDIR": str(self._root / "tmp"), "PYTHONUNBUFFERED": "1"}
        for variable in spec["env"]:
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                environment[variable["name"]] = _contents(find("Secret", reference["name"]))[reference["key"]].decode()
            elif variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath") == "spec.nodeName":
                environment[variable["name"]] = NODE
            else:
                environment[variable["name"]] = self._moved(variable["value"])
        command = [Path(sys.executable).with_name(*spec["command"]), *map(self._moved, spec["args"])]
        with (self._root / "log").open("wb") as log:
            self.process = subprocess.Popen(command, env=environment, cwd=self._root, stdout=log, stderr=log)
        self._leash = Leash("kill", "-9", str(self.process.pid))

    def _moved(self, text):
        option, equals, value = text.rpartition("=")
        if option == "--port":
            return f"--port={self._ports[int(value)]}"
        if any(value.startswith(mount["mountPath"]) for mount in self.spec["volumeMounts"]):
            return f"{option}{equals}{self._root}{value}"
        return text.replace("0.0.0.0", HOST)

    @property
    def log(self):
        return (self._root / "log").read_text()

    def get(self, path, port="http"):
        assert self.process.poll() is None, self.log
        number = next(each["containerPort"] for each in self.spec["ports"] if each["name"] == port)
        try:
            return httpx.get(f"http://{HOST}:{self._ports[number]}{path}", trust_env=False, timeout=10)
        except httpx.TransportError:
            return httpx.Response(599)

    def probes_pass(self):
        return all(self.get(ask["path"], ask["port"]).is_success for ask in (self.spec[p]["httpGet"] for p in _PROBES))

    def wait(self, timeout=120):
        try:
            return self.process.wait(timeout)
        finally:
            self.process.kill()
            self._leash.release()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.wait(30)


@contextmanager
def running(folder, deployments, find):
    """Gives each one's container, by component."""
    started = {}
    try:
        for deployment in deployments:
            pod = deployment["spec"]["template"]["spec"]
            component = deployment["metadata"]["labels"]["app.kubernetes.io/component"]
            started[component] = Container(folder, pod, pod["containers"][0], find)
        yield started
    finally:
        for component, container in started.items():
            container.process.kill()
            container.wait()
            print(f"--- {component}\n{container.log}")


@contextmanager
def running_hooks(folder, api, namespace, find):
    """Runs each Job and Pod that appears, and reports how it ended. Gives a list of (container, status, log)."""
    ran, seen, stop = [], set(), threading.Event()

    def run(pod):
        containers = [Container(folder, pod, spec, find) for spec in pod["containers"]]
        results = [(container.spec["name"], container.wait(200), container.log) for container in containers]
        ran.extend(results)
        return not any(status for _, status, _ in results)

    def job_status(job):
        when, spec = job["metadata"]["creationTimestamp"], job["spec"]
        good = any(run(spec["template"]["spec"]) for _ in range(1 + spec["backoffLimit"]))
        kinds = ("SuccessCriteriaMet", "Complete") if good else ("FailureTarget", "Failed")
        ending = {"succeeded": 1, "completionTime": when} if good else {"failed": 1}
        return {"startTime": when, "conditions": [{"type": kind, "status": "True"} for kind in kinds], **ending}

    def watch():
        paths = {f"/apis/batch/v1/namespaces/{namespace}/jobs": job_status}
        paths[f"/api/v1/namespaces/{namespace}/pods"] = lambda p: {"phase": "Succeeded" if run(p["spec"]) else "Failed"}
        while not stop.wait(0.3):
            for path, status_of in paths.items():
                for item in (item for item in api.get(path).json()["items"] if item["metadata"]["uid"] not in seen):
                    seen.add(item["metadata"]["uid"])
                    patch, where = {"status": status_of(item)}, f"{path}/{item['metadata']['name']}/status"
                    api.patch(
                        where, json=patch, headers={"Content-Type": "application/merge-patch+json"}
                    ).raise_for_status()

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield ran
    finally:
        stop.set()
        thread.join()
        print(*(f"--- {name} ended with {status}\n{log}" for name, status, log in ran), sep="\n")
