"""Other versions of a random application."""

import re
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate
from random import Random

from rejoinder.compiler.build import compile_after, compile_files
from rejoinder.model.files import Files
from rejoinder.model.problems import InvalidApplication
from tests.properties.random_applications import SENSED
from tests.reference.events import Event

READS = {"Total": "Total[k]", "Mean": "Mean[g]", "Pair": "Pair[k, n]", "Thing": "Thing[k].size"}


def compiled(text):
    """None if it is not valid."""
    try:
        return compile_files(Files({"app.yaml": text}))
    except InvalidApplication:
        return None


def in_turn(versions):
    """As they are compiled when each is deployed after the one before."""
    return list(accumulate(versions, lambda old, new: compile_after(old, new.files)))


def text_of(case, application):
    return replace(case, application=application).text


def without_python(application):
    services = {name: service for name, service in application.get("services", {}).items() if "python" not in service}
    application = deepcopy(application | {"services": services})
    for listener in (*application["services"].values(), *application.get("sinks", {}).values()):
        if "from" in listener:
            listener["from"] = [name for name in listener["from"] if not name.startswith("n-")]
    return {section: entries for section, entries in application.items() if entries}


def logs_for(case, version):
    """The case's source partitions, as a version holds their events."""

    def native(source, time, item):
        if isinstance(item, Event):
            return (item.type, time, item.id, *map(item.data.get, version.application.types[item.type].attributes))
        table = version.program.sources[source].table
        if item.operation == "delete":
            return (table.delete.name, time, "row", *item.key)
        return (table.put.name, time, "row", *item.key, item.value["level"], item.value["size"])

    return {name: [native(name[0], *entry) for entry in entries] for name, entries in case.partitions.items()}


def with_probes(application, random):
    """Checks that lead nowhere. They change no response, but much of what sessions remember and where it lies."""
    application = deepcopy(application)
    written = (rule.get("pattern") for rule in application["rules"].values())
    for pattern in (*application.get("patterns", {}).values(), *(p for p in written if isinstance(p, dict))):
        nodes = pattern["nodes"]
        reads = {name: name for name, node in nodes.items() if "event" in node and "cases" not in node}
        reads |= {name: f"{name}.b" for name, node in nodes.items() if "events" in node}
        later = [name for name, node in nodes.items() if not node.keys() & {"signal", "cases", "pattern"}]
        for name in random.sample(sorted(reads), random.randint(0, len(reads))):
            after = list(dict.fromkeys([name, random.choice(later)]))
            field = random.choice(["x", "m", "ref", "ks"])
            probe = {"when": f"{reads[name]}.{field} == null", "after": {"any": after} if after[1:] else name}
            nodes = {f"probe_{name}": probe} | nodes
        pattern["nodes"] = nodes
    if random.random() < 0.5:  # in front, so that every other attribute moves
        fields = {"gained": "optional<long>"} | application["events"]["Fact"]["fields"]
        application["events"]["Fact"] = {"fields": fields}
    return application


def reader_rules(application, random):
    """Rules that remember nothing, and show business objects as they are at each event."""
    objects = [*application.get("measures", ()), *application.get("entities", ())]
    rules = {}
    for number in range(4):
        values = {"tag": "reader"} | ({"real": f"={READS[random.choice(objects)]}"} if objects else {})
        rules[f"reader-{number}"] = {"event": random.choice(SENSED), "then": [{"emit": "Out", "with": values}]}
    return rules


def with_rules(application, rules):
    """Some run in a service of their own."""
    apart = [name for name in rules if name[-1] in "01"]
    services = application.get("services", {}) | ({"apart": {"rules": apart}} if apart else {})
    return application | {"rules": application["rules"] | rules} | ({"services": services} if services else {})


_MUTATIONS = [
    (r"\.(n|m|j)\b", [".n", ".m", ".j"]),
    (r"\.(k|g)\b", [".k", ".g"]),
    (r"\b\d+s\b(?!})", ["1s", "2s", "5s", "9s"]),
    (r"expire: [^,}]+", ["expire: 1s", "expire: 4s", "expire: 40s"]),
    (r'event: "\w+"', ['event: "A"', 'event: "B"', 'event: "C"']),
    (r", (reset|once|restart|on_change): true", [""]),
    (r"signal: {", ["limit: 2, signal: {", "silence: 3s, signal: {"]),
    (r"timer: ", ["once: true, timer: ", "restart: true, timer: "]),
    (r"object: ", ["on_change: true, object: "]),
    (r'after: "(\w+)"', [r'after: {all: ["\1", "\1"]}', r'within: 3s, after: "\1"']),
    (r"\b(all|any|one): \[", ["all: [", "any: ["]),
    (r"\b(sum|min|max|first|last)\(", ["sum(", "max(", "last("]),
    (r"(?m)^(  [fmr]-\d+: {)", [r"\1enabled: false, "]),
    (r"complete: {[^}]*}(, linger: \w+)?", ["complete: {}"]),
    (r'initial: (\d|"b")', ["initial: 7"]),
    (r"(?m)^(  \w+: {inputs: .*?nodes: {)", [r"\1beat: {every: 2s}, "]),
]


_OF_CALENDARS = [
    (r'thu: \[("[^"]*", ){4}', ["thu: ["]),
    (r'calendar: "\w+"', ['calendar: "Desk"', 'calendar: "Night"']),
    (r', calendar: "\w+"', [""]),
    (r', pause: "\w+", resume: "\w+"', [""]),
]


def mutated(text, random: Random, count=12):
    """Any edits that still compile, whatever they do to state."""
    start = text.index("\nparams:")
    head, tail = text[:start], text[start:]
    mutations = _MUTATIONS + _OF_CALENDARS * 2 * ("\ncalendars:" in text)
    while count:
        edited = tail
        for pattern, choices in random.choices(mutations, k=count):
            if found := list(re.finditer(pattern, edited)):
                match = random.choice(found)
                edited = edited[: match.start()] + match.expand(random.choice(choices)) + edited[match.end() :]
        if version := compiled(head + edited):
            return version
        count //= 2
    return compiled(text)
