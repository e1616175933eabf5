"""`rejoinder topics`."""

import sys
from typing import Annotated

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson
from rejoinder.cli.options import App, Params, load


def topics(
    app: App,
    partitions: Annotated[
        int, typer.Option(min=1, max=1024, envvar="REJOINDER_PARTITIONS", metavar="N", help="Tasks in each role.")
    ] = 4,
    rescale: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Print only the topics that the K-th rescale needs.")
    ] = None,
    strimzi: Annotated[
        str | None, typer.Option(metavar="CLUSTER", help="Print KafkaTopic and KafkaUser resources for this cluster.")
    ] = None,
    as_json: AsJson = False,
    params: Params = None,
) -> None:
    """Print the topics and the least ACLs that workers need. It needs no broker."""
    from ruamel.yaml import YAML

    from rejoinder.cluster.operating import needs
    from rejoinder.cluster.topics import Epoch, Topics
    from rejoinder.inquiry.text import table

    compiled = load(app, params)
    names = Topics(compiled)
    own, acls = names.with_commands(partitions), needs.permissions(names, compiled.program)
    theirs = {topic: dict[str, str]() for topic in names.sinks.values()} | names.of_sources()
    if rescale:
        after = Topics(compiled, Epoch(rescale, partitions)).own(partitions)
        own, theirs = {topic: spec for topic, spec in after.items() if topic not in own}, {}
    if strimzi:
        YAML().dump_all(needs.strimzi_resources(names, compiled.program, own, strimzi), sys.stdout)
        return
    wanted = [(topic, *spec) for topic, spec in own.items()] + [(t, None, s) for t, s in theirs.items() if t not in own]
    rows = [
        [topic, count or "any", " ".join(f"{k}={v}" for k, v in settings.items())] for topic, count, settings in wanted
    ]
    lines = [*table(["topic", "partitions", "settings"], rows), ""]
    lines += table(
        ["resource", "name", "pattern", "operations"], [[*acl[:3], ", ".join(acl.operations)] for acl in acls]
    )
    plain = [{"name": topic, "partitions": count, "config": settings} for topic, count, settings in wanted]
    inquiring.answer({"topics": plain, "acls": [acl._asdict() for acl in acls]}, lines, as_json)
