"""Debezium's own connectors on a real PostgreSQL and a real MongoDB.

Run as a module, this fetches them. With the argument `record`, it also writes down anew what they give.
"""

import fcntl
import gzip
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Timer

from rejoinder.cluster.local_kafka.jars import cache_folder
from rejoinder.cluster.local_kafka.java import find_java
from rejoinder.cluster.local_kafka.node import HOST, Leash, free_ports

PROJECT = Path(__file__).with_name("debezium")
JAVA_OPTIONS = ("-Xmx300m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8")
MOST_SECONDS = 150
ENGINE = {
    "name": "capture",
    "topic.prefix": "db",
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
    "record.processing.order": "ORDERED",
    "record.processing.threads": "1",
}
OTHER_MODES = {  # of the connector for PostgreSQL
    "text": {
        "time.precision.mode": "isostring",
        "interval.handling.mode": "string",
        "decimal.handling.mode": "string",
        "hstore.handling.mode": "map",
    },
    "connect": {"time.precision.mode": "connect"},
}
RECORDING = PROJECT / "recorded.json.gz"


def fetched_jars():
    """Maven fetches them into the user's cache, once for each state of the pom."""
    pom = (PROJECT / "pom.xml").read_bytes()
    folder = cache_folder().with_name("debezium") / hashlib.sha256(pom).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    finished = folder / "finished"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            (folder / "pom.xml").write_bytes(pom)
            command = ["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            maven = subprocess.run(command, cwd=folder, capture_output=True)
            assert maven.returncode == 0, f"Maven could not fetch Debezium:\n{(maven.stdout + maven.stderr).decode()}"
            finished.touch()
    return folder / "jars"


def java_program(name):
    return [find_java(), *JAVA_OPTIONS, "-cp", f"{fetched_jars()}/*", PROJECT / name]


@contextmanager
def running(command, signal="-9", **options):
    with subprocess.Popen(command, **options) as process:
        leash = Leash("kill", signal, str(process.pid))
        try:
            yield process
        finally:
            process.send_signal(-int(signal))
            leash.release()


def capture(settings, change):
    """The connector's records. `change` is called once its snapshot has begun, and ends by writing to `finish`."""
    arguments = [f"{name}={value}" for name, value in (ENGINE | settings).items()]
    command = [*java_program("Capture.java"), *arguments]
    records = []
    with tempfile.NamedTemporaryFile() as log, running(command, stdout=subprocess.PIPE, stderr=log) as java:
        limit = Timer(MOST_SECONDS, java.kill)
        limit.start()
        try:
            for record in map(json.loads, java.stdout):
                if record["topic"].endswith(".finish"):
                    return records
                records.append(record)
                if len(records) == 1:
                    change()
        finally:
            limit.cancel()
        raise AssertionError(f"Debezium stopped after {len(records)} records:\n{Path(log.name).read_text()}")


def _postgres_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert found, "PostgreSQL is not installed; run `make tools`"
    return found[-1].parent


@contextmanager
def running_postgres():
    """Gives its port, and a function that runs a file of SQL."""
    programs, (port,) = _postgres_programs(), free_ports(1)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        create = [programs / "initdb", "--no-sync", "--auth=trust", "--username=postgres", "-E", "UTF8", "--no-locale"]
        subprocess.run([*create, folder], user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        serve = [
            programs / "postgres",
            "-D",
            folder,
            "-h",
            HOST,
            "-p",
            str(port),
            "-k",
            "",
            "-F",
            "--wal_level=logical",
        ]
        client = [programs / "psql", "-X", "-h", HOST, "-p", str(port), "-U", "postgres", "-v", "ON_ERROR_STOP=1"]

        def run_file(name):
            environment = os.environ | {"PGCLIENTENCODING": "UTF8"}
            subprocess.run([*client, "-f", PROJECT / name], check=True, stdout=subprocess.DEVNULL, env=environment)

        with running(serve, "-3", user=user, cwd=folder, stderr=subprocess.PIPE) as server:
            assert any(b"ready to accept connections" in line for line in server.stderr), "PostgreSQL did not start"
            yield port, run_file


def postgres_changes(**settings):
    """What `tables.sql` and `changes.sql` give. Truncations are asked for, and all else is at its default."""
    with running_postgres() as (port, run_file):
        run_file("tables.sql")
        connection = {"hostname": HOST, "port": port, "user": "postgres", "password": "", "dbname": "postgres"}
        settings |= {f"database.{name}": value for name, value in connection.items()}
        settings |= {"connector.class": "io.debezium.connector.postgresql.PostgresConnector"}
        settings |= {"plugin.name": "pgoutput", "skipped.operations": "none"}
        return capture(settings, lambda: run_file("changes.sql"))


def mongodb_changes():
    """What `documents.json` and `changes.json` give, at the connector's defaults."""
    assert shutil.which("mongod"), "MongoDB is not installed; conda-forge's package `mongodb` has it"
    (port,) = free_ports(1)
    address = f"mongodb://{HOST}:{port}/"

    def run_file(name):
        subprocess.run([*java_program("MongoCommands.java"), address, PROJECT / name], check=True, timeout=MOST_SECONDS)

    with tempfile.TemporaryDirectory() as folder:
        serve = [
            "mongod",
            "--dbpath",
            folder,
            "--bind_ip",
            HOST,
            "--port",
            str(port),
            "--nounixsocket",
            "--replSet=one",
        ]
        with running(serve, stdout=subprocess.DEVNULL):
            run_file("documents.json")
            settings = {"connector.class": "io.debezium.connector.mongodb.MongoDbConnector"}
            return capture(
                settings | {"mongodb.connection.string": f"{address}?replicaSet=one"}, lambda: run_file("changes.json")
            )


def record():
    modes = {name: postgres_changes(**settings) for name, settings in OTHER_MODES.items()}
    RECORDING.write_bytes(gzip.compress(json.dumps(modes | {"mongodb": mongodb_changes()}).encode(), mtime=0))


@cache
def recorded():
    return json.loads(gzip.decompress(RECORDING.read_bytes()))


if __name__ == "__main__":
    fetched_jars()
    if sys.argv[1:] == ["record"]:
        record()
