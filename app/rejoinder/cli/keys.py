"""`rejoinder keys`."""

import json
from typing import Annotated

import typer


def keys(
    as_schema: Annotated[bool, typer.Option("--json-schema", help="Print a JSON Schema for editors.")] = False,
) -> None:
    """List every key of an application's YAML, with its meaning."""
    from rejoinder.scaffold.keys.json_schema import json_schema
    from rejoinder.scaffold.keys.page import page

    print(json.dumps(json_schema(), indent=2) if as_schema else page().rstrip())
