"""`rejoinder explain`."""

from typing import Annotated

import typer

from rejoinder.cli import inquiring
from rejoinder.cli.inquiring import AsJson, Since, SourceName, Until
from rejoinder.cli.kafka import Brokers, clear_errors
from rejoinder.cli.options import App, AsArrived, Params, fail, load


def explain(
    app: App,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="RULE [FILE...]", help=f"With --response or --event, no rule. {inquiring.FILES_HELP}"),
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="K", help="The session's key. For several parts, repeat it or use commas."),
    ] = None,
    response: Annotated[
        str | None, typer.Option(metavar="ID", help="Follow this response back to the inputs that caused it.")
    ] = None,
    event: Annotated[
        str | None, typer.Option(metavar="ID", help="Show what each rule that could have read this event did with it.")
    ] = None,
    since: Since = None,
    source: SourceName = None,
    until: Until = None,
    as_arrived: AsArrived = False,
    as_json: AsJson = False,
    params: Params = None,
    brokers: Brokers = None,
) -> None:
    """Show why a rule fired or did not, step by step."""
    from rejoinder.inquiry import causes, readers, text
    from rejoinder.inquiry import explain as explaining
    from rejoinder.inquiry.narrowing import About

    identity = response or event
    if not arguments and not identity:
        fail("name a rule, or give --response ID or --event ID")
    if response and event:
        fail("give either --response or --event")
    compiled, files = load(app, params, tracing=True), list(arguments or ())
    rule = files.pop(0) if not identity or (files and files[0] in compiled.context.rules) else ""
    text_of_key = ",".join(key) if key else None
    with clear_errors():
        if files:
            recording = inquiring.file_recording(files, source, until, as_arrived)
        else:
            inquiring.refuse_file_options(source, until, as_arrived)
            live, about = inquiring.live_service(compiled, brokers), About(rule, text_of_key) if text_of_key else None
            compiled, recording = live.past(inquiring.read_since(since), True, about=None if identity else about)
        if not identity:
            found = explaining.explain(compiled, recording, rule, text_of_key)
            inquiring.answer(found, text.explanation_lines(found), as_json)
        elif event and (fate := readers.readers(compiled, recording, event)):
            inquiring.answer(fate, text.readers_lines(fate), as_json)
        elif response and (link := causes.chain(compiled, recording, response)):
            inquiring.answer(link, text.chain_lines(link), as_json)
        else:
            fail("; ".join([f"these inputs give no event with the id {identity}", *recording.caveats]))
