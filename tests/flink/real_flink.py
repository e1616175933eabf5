"""Compares Rejoinder with a real Flink SQL, which Maven fetches. `make flink` runs it."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from hashlib import sha256
from pathlib import Path

from rejoinder.cluster.local_kafka.jars import cache_folder
from rejoinder.cluster.local_kafka.java import find_java
from rejoinder.model.times import to_datetime
from tests.flink.auctions import COLUMNS, LABELS, generate
from tests.flink.questions import answer, final, questions

RUNNER = Path(__file__).with_name("runner")
RECORDING = Path(__file__).with_name("recorded.jsonl")
RECORDED_EVENTS = {"seed": 1, "per_burst": 30}
JAVA_OPTIONS = ("-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8")
_TYPES = {"long": "BIGINT", "string": "STRING", "optional<string>": "STRING", "timestamp": "TIMESTAMP_LTZ(3)"}


def jars():
    project = (RUNNER / "pom.xml").read_bytes()
    folder = cache_folder().with_name("flink") / sha256(project).hexdigest()[:12]
    if not (folder / "finished").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "pom.xml").write_bytes(project)
        subprocess.run(["mvn", "--batch-mode", "--quiet", "package"], cwd=folder, check=True)
        (folder / "finished").touch()
    return folder / "target" / "lib" / "*"


def write_tables(events, folder):
    """Gives the statements that declare them."""
    statements = []
    for kind, own in COLUMNS.items():
        columns = own | {"ts": "timestamp"}
        with (folder / kind).open("w") as file:
            for event in (event for event in events if event[0] == kind):
                print(
                    json.dumps(
                        {name: _as_json(value, columns[name]) for name, value in zip(columns, event[3:], strict=True)}
                    ),
                    file=file,
                )
        declared = ", ".join(f"`{name}` {_TYPES[of]}" for name, of in columns.items())
        declared += ", WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
        statements.append(f"CREATE TABLE {kind} ({declared}) {_read_from(folder / kind)}")
    rows = (
        json.dumps({"id": number, "label": label, "since": "2020-01-01T00:00:00Z"}) for number, label in LABELS.items()
    )
    (folder / "labels").write_text("\n".join(rows))
    versioned = "since TIMESTAMP_LTZ(3), WATERMARK FOR since AS since, PRIMARY KEY (id) NOT ENFORCED"
    return [*statements, f"CREATE TABLE labels (id BIGINT, label STRING, {versioned}) {_read_from(folder / 'labels')}"]


def _as_json(value, kind):
    return to_datetime(value).isoformat().replace("+00:00", "Z") if kind == "timestamp" else value


def _read_from(path):
    options = "'connector' = 'filesystem', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'"
    return f"WITH ({options}, 'path' = '{path.as_uri()}')"


def answers_of_flink(asked, events):
    """For each question its final rows, or the text of an error."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tables = write_tables(events, folder)
        jobs = [
            {
                "name": one.name,
                "settings": {"table.local-time-zone": one.zone},
                "tables": _tables_for(one, tables),
                "query": one.query,
            }
            for one in asked
        ]
        (folder / "jobs").write_text(json.dumps(jobs))
        command = [
            find_java(),
            *JAVA_OPTIONS,
            f"-Djava.io.tmpdir={folder}",
            "-cp",
            jars(),
            RUNNER / "RunQueries.java",
            folder / "jobs",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as flink:
            answers = (json.loads(line) for line in flink.stdout if line.startswith(b"{"))
            for question, found in zip(asked, answers, strict=True):
                yield found.get("error") or _final_rows(question, found["changes"])


def _tables_for(question, tables):
    held_back = "-- one watermark" in question.query
    return [table.replace("'1' SECOND", "'999' DAY(3)") if held_back else table for table in tables]


def _final_rows(question, changes):
    if "-- upserts by the first column" in question.query:
        changes = {change[1]: change for change in changes}.values()
    return final((1 if kind[0] == "+" else -1, row) for kind, *row in changes)


def summary(question, rows):
    """What the recording keeps: enough to tell whether the same query has the same rows."""
    return {"name": question.name, "query": _digest(question), "rows": len(rows), "digest": _digest(rows)}


def _digest(value):
    return sha256(json.dumps(value).encode()).hexdigest()[:16]


def difference(question, events, theirs):
    if isinstance(theirs, str):
        return f"Flink refuses it: {theirs[:500]}"
    try:
        ours = answer(question, events)
    except Exception as error:
        return f"Rejoinder refuses it: {error}"
    missing, spare = list(Counter(theirs) - Counter(ours)), list(Counter(ours) - Counter(theirs))
    if not missing and not spare:
        return "" if ours else "neither has a row"
    columns = {}
    for their, our in zip(missing, spare, strict=True) if len(missing) == len(spare) else ():
        columns |= {at: (their[0], *pair) for at, pair in enumerate(zip(their, our, strict=True)) if pair[0] != pair[1]}
    counts = f"{len(missing)} rows are missing, such as {missing[:2]}; {len(spare)} are too many, such as {spare[:2]}"
    return f"{counts}; by column: {columns}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of the questions to ask; all by default")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--per-burst", type=int, default=500)
    parser.add_argument("--record", action="store_true", help="use the tests' events, and renew their recording")
    options = parser.parse_args()
    events = generate(**RECORDED_EVENTS) if options.record else generate(options.seed, options.per_burst)
    asked = [one for one in questions() if not options.names or one.name in options.names]
    recording, failed = recorded(), False
    for question, rows in zip(asked, answers_of_flink(asked, events), strict=True):
        fault = difference(question, events, rows)
        print(f"{question.name}: {fault or f'the same {len(rows)} rows'}", flush=True)
        failed |= bool(fault)
        if options.record and not isinstance(rows, str):
            recording[question.name] = summary(question, rows)
    if options.record:
        RECORDING.write_text(
            "".join(json.dumps(recording[one.name]) + "\n" for one in questions() if one.name in recording)
        )
    return failed


def recorded():
    return {one["name"]: one for one in map(json.loads, RECORDING.read_text().splitlines())}


if __name__ == "__main__":
    sys.exit(main())
