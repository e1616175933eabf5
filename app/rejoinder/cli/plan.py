"""`rejoinder plan`."""

from typing import Annotated

import typer

from rejoinder.cli.options import App, Params, fail, load


def plan(
    app: App,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print the plan as a Mermaid graph.")] = False,
    code: Annotated[bool, typer.Option("--code", help="Print the Python that the rules compile to.")] = False,
    params: Params = None,
) -> None:
    """Show the stages, their keys and topics, and what bounds their state."""
    from rejoinder.planner import printing

    if mermaid and code:
        fail("choose one of --mermaid and --code")
    write = printing.as_mermaid if mermaid else printing.as_code if code else printing.as_text
    print(write(load(app, params).plan))
