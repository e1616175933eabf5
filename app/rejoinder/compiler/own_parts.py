"""What a worker takes only from its own files, never from a stored version: Python, the environment, the targets of
webhook, mail and command sinks, and where a source takes POSTs or follows a file."""

from collections.abc import Iterator
from typing import Any

from rejoinder.compiler.build import Compiled
from rejoinder.compiler.withholding import without_secrets
from rejoinder.model.files import Files
from rejoinder.model.reading import Declaration
from rejoinder.model.settings import Setting


def lacking(version: Compiled, own: Compiled, services: bool = True) -> list[str]:
    """What the version needs and `own` does not have. Without `services`, only what every role needs."""
    users = [user for user in _python(version) if services or not user.startswith("service ")]
    python = [f"the Python of the {user}" for user in users if user not in _python(own)]
    known = {topic.written for topic in _topics(own)}
    prefix = own.application.name.written + "."
    unknown = [t for t in _topics(version) if t.written not in known]
    return python + [f"the topic {t}" for t in unknown if not Setting(t.written.removeprefix(prefix)).is_fixed]


def _python(compiled: Compiled) -> list[str]:
    return [*compiled.context.python.found, *compiled.context.python.missing]


def _topics(compiled: Compiled) -> list[Setting]:
    program = compiled.program
    return [*(source.topic for source in program.sources.values()), *(sink.topic for sink in program.sinks.values())]


def restart_reasons(old: Compiled, new: Compiled) -> list[str]:
    """Changes that wait for workers with the new files, while the rest of the version takes effect."""
    before, after = dict(_own_parts(old)), dict(_own_parts(new))
    return [what for what, data in after.items() if data != before.get(what, data if "Python" in what else None)]


def _own_parts(compiled: Compiled) -> Iterator[tuple[str, Any]]:
    application = compiled.application
    for name, declared in application.sinks.items():
        if (sink := compiled.program.sinks[name]).delivery:
            types = {kind.name: [(a.name, str(a.type)) for a in kind.attributes.values()] for kind in sink.types or ()}
            yield f"the sink {name}", (_data(declared, "types", "origins"), types)
    for name, source in application.sources.items():
        if source.http or source.file:
            yield f"where the source {name} takes its records from", (_data(source.http), source.file)
    for name, service in application.services.items():
        if service.python:
            yield f"the Python of the service {name}", service.python
    for name, knowledge in application.knowledge.items():
        if knowledge.python:
            yield f"the Python of the knowledge {name}", knowledge.python


def _data(value: Any, *without: str) -> Any:
    """A declaration without its places."""
    if isinstance(value, Declaration):
        return {key: _data(part) for key, part in value if key not in without}
    return value


def storable(compiled: Compiled) -> Files:
    """Its files, without the secrets that are written in them."""
    return without_secrets(compiled.files)
