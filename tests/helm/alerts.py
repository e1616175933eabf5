"""Asks promtool whether the chart's alerts fire on what real workers exported."""

import json
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from tests.helm.cluster import CHART, tool

OURS = {"namespace": "default", "application": "shop"}
MINUTES = 12  # for which the last scrape goes on unchanged
_TIMES = ("rejoinder_watermark_seconds", "rejoinder_last_loss_seconds", "rejoinder_last_dead_letter_seconds")


class Scrape(NamedTuple):
    time: float
    values: dict  # by series, with the labels that Prometheus would add


def scrape(*workers):
    values = {}
    for worker in workers:
        for family in text_string_to_metric_families(worker.get("/metrics")[1]):
            for sample in family.samples if family.name.startswith("rejoinder") and family.type != "histogram" else ():
                labels = sample.labels | OURS | {"pod": worker.folder.name}
                values[f"{sample.name}{{{','.join(f'{k}={json.dumps(v)}' for k, v in labels.items())}}}"] = sample.value
    return Scrape(time.time(), values)


@cache
def _rules():
    settings = "--set=monitoring.alerts.enabled=true,application.name=shop,kafka.brokers=kafka:9092"
    command = [tool("helm"), "template", "shop", CHART, settings, "--show-only=templates/prometheusrule.yaml"]
    return YAML(typ="safe").load(subprocess.run(command, capture_output=True, text=True, check=True).stdout)["spec"]


def _values(series, last):
    """promtool's clock begins at 0, with the scrape. A watermark that was fresh stays so, and all else stands still."""
    value = last.values[series]
    if not series.startswith(_TIMES):
        return f"{value}+0x{MINUTES}"
    moves = series.startswith(_TIMES[0]) and last.time - value < 30
    return f"{value - last.time:.0f}+{60 * moves}x{MINUTES}"


def assert_alerts(last, firing=(), quiet=()):
    """Prometheus has seen nothing before `last`, as with a worker that met the trouble as it started."""
    known = {rule["alert"] for rule in _rules()["groups"][0]["rules"]}
    assert known >= {*firing, *quiet}
    checks = [
        {
            "expr": f'count(count by (alertname) (ALERTS{{alertname="{name}",alertstate="firing"}})) or vector(0)',
            "eval_time": f"{MINUTES}m",
            "exp_samples": [{"labels": "{}", "value": int(name in firing)}],
        }
        for name in (known if quiet == () and not firing else {*firing, *quiet})
    ]
    series = [{"series": name, "values": _values(name, last)} for name in last.values]
    test = {
        "rule_files": ["rules.json"],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": checks}],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.json").write_text(json.dumps(_rules()))
        Path(folder, "test.json").write_text(json.dumps(test))
        done = subprocess.run(
            [tool("promtool"), "test", "rules", "test.json"], cwd=folder, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout + done.stderr
