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
        typer.Argument(metavar="RULE [FILE...]", help=f"With --response, no rule. {inquiring.FILES_HELP}"),
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="K", help="The session's key. For several parts, repeat it or use commas."),
    ] = None,
    response: Annotated[
        str | None, typer.Option(metavar="ID", help="Follow this response back to the inputs that caused it.")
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
    from rejoinder.inquiry import causes, text
    from rejoinder.inquiry import explain as explaining

    if not arguments and not response:
        fail("name a rule, or give --response ID")
    compiled, files = load(app, params, tracing=True), list(arguments or ())
    rule = files.pop(0) if not response or (files and files[0] in compiled.context.rules) else ""
    with clear_errors():
        if files:
            recording = inquiring.file_recording(files, source, until, as_arrived)
        else:
            inquiring.refuse_file_options(source, until, as_arrived)
            compiled, recording = inquiring.live_service(compiled, brokers).past(inquiring.read_since(since), True)
        if not response:
            found = explaining.explain(compiled, recording, rule, ",".join(key) if key else None)
            inquiring.answer(found, text.explanation_lines(found), as_json)
        elif link := causes.chain(compiled, recording, response):
            inquiring.answer(link, text.chain_lines(link), as_json)
        else:
            fail("; ".join([f"these inputs give no event with the id {response}", *recording.caveats]))
