"""`rejoinder tail`."""

from typing import TYPE_CHECKING, Annotated

import typer

from rejoinder.cli.kafka import Brokers, clear_errors, exit_on_signals, print_lines, start_log
from rejoinder.cli.options import App, Params, Why, fail, load
from rejoinder.model.problems import nearest

if TYPE_CHECKING:
    from rejoinder.cluster.tail import Read
    from rejoinder.compiler.build import Compiled


def tail(
    app: App,
    dead_letters: Annotated[bool, typer.Option("--dead-letters", help="Print dead letters instead.")] = False,
    sink: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this sink; repeat it.")] = None,
    new: Annotated[bool, typer.Option("--new", help="Skip what was written before now.")] = False,
    follow: Annotated[bool, typer.Option(help="Wait for more, or end with what is there.")] = True,
    why: Why = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Print the service's committed responses as envelopes."""
    compiled = load(app, params)
    start_log(stamped=False)
    exit_on_signals()
    from rejoinder.cluster.settings import read_settings
    from rejoinder.cluster.tail import Tail, dead_letter_line
    from rejoinder.cluster.topics import Topics

    topics = Topics(compiled)
    with clear_errors():
        readers: dict[str, list[Read]] = {topics.dead_letters: [dead_letter_line]}
        if not dead_letters:
            readers = response_readers(compiled, topics.sinks, sink or [])
        if why and not dead_letters:
            readers = {topic: list(map(_with_why, found)) for topic, found in readers.items()}
        if not readers:
            fail("no sink of this application writes to a topic")
        reading = Tail(read_settings(brokers), topics.group("tail"), readers, new)
        print_lines(reading.follow() if follow else reading.existing())


def _with_why(read: "Read") -> "Read":
    from rejoinder.formats.provenance import facts_of_record, with_facts

    return lambda message: with_facts(read(message), facts_of_record(message))


def response_readers(compiled: "Compiled", topics: dict[str, str], only: list[str]) -> dict[str, list["Read"]]:
    from rejoinder.formats.responses import reader

    readers: dict[str, list[Read]] = {}
    for name in dict.fromkeys(only) or topics:
        if name not in topics:
            fail(f"there is no sink `{name}`; {nearest(name, topics) or 'there is ' + ', '.join(topics)}")
        readers.setdefault(topics[name], []).append(reader(compiled.program.sinks[name], compiled.application))
    return readers
