"""How each engine is built and started. A peer reads its settings from the `PEER_*` variables."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.inputs import BUILD, HERE

REJOINDER = [sys.executable, "-m", "rejoinder"]
# By name: the folder in peers/, and the arguments of its java or python.
PEERS = {
    "floor": ("floor", [str(HERE / "peers/floor/floor.py")]),
    "esper": ("esper", ["EsperPeer"]),
    "flink-timers": ("flink", ["FlinkPeer", "plain"]),
    "flink-cep": ("flink", ["FlinkPeer", "cep"]),
    "flink-sql": ("flink-sql", ["-Duser.timezone=UTC", "FlinkSqlPeer"]),
    "streams": ("streams", ["StreamsPeer", "memory"]),
    "streams-rocksdb": ("streams", ["StreamsPeer", "rocksdb"]),
    "quix": ("quix", [str(HERE / "peers/quix/quix_peer.py")]),
}
_JAVA = ["java", "-Xmx2g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]


def commands(engine: str, application: Path, brokers: str) -> list[list[str]]:
    """One for each process."""
    if engine in PEERS:
        folder, arguments = PEERS[engine]
        return [[*build(folder), *arguments]]
    worker = ["worker", str(application), "--brokers", brokers, "--port", "0", "--data-dir", str(application.parent)]
    return {
        "rejoinder": [[*REJOINDER, *worker]],
        "rejoinder-twice": [[*REJOINDER, *worker, "--partitions", "8"]] * 2,
        "rejoinder-small": [[*REJOINDER, *worker, "--memory", "340MB"]],
        "rejoinder-without-store": [[sys.executable, "-m", "benchmarks.without_store", *worker]],
    }[engine]


def build(folder: str) -> list[str]:
    """Builds a peer if it has changed, and returns the command that starts its interpreter."""
    source, target = HERE / "peers" / folder, BUILD / folder
    java = (source / "pom.xml").exists()
    files = [source / "pom.xml", *sorted(source.rglob("*.java"))] if java else [source / "requirements.txt"]
    digest, stamp = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest(), target / "stamp"
    if not stamp.exists() or stamp.read_text() != digest:
        if java and not shutil.which("mvn"):
            raise SystemExit(f"the peer {folder} needs Java 17 and Maven; --no-peers measures Rejoinder alone")
        shutil.rmtree(target, ignore_errors=True)
        steps: list[list[str | Path]]
        if java:
            shutil.copytree(source, target)
            steps = [["mvn", "-B", "-q", "-f", target / "pom.xml", "compile", "dependency:copy-dependencies"]]
        else:
            steps = [[sys.executable, "-m", "venv", target], [target / "bin/pip", "-q", "install", "-r", files[0]]]
        for step in steps:
            subprocess.run(step, check=True, stdout=sys.stderr)
        stamp.write_text(digest)
    if java:
        return [*_JAVA, "-cp", f"{target}/target/classes:{target}/target/dependency/*"]
    return [str(target / "bin/python"), "-B"]
