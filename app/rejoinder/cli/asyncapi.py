"""`rejoinder asyncapi`."""

import json
import sys
from typing import Annotated

import typer

from rejoinder.cli.options import App, Params, load


def asyncapi(
    app: App,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not YAML.")] = False,
    api_version: Annotated[str, typer.Option(metavar="TEXT", help="The document's `info.version`.")] = "1.0.0",
    params: Params = None,
) -> None:
    """Describe the application's topics and their messages as an AsyncAPI 3.0 document."""
    from ruamel.yaml import YAML

    from rejoinder.adapters.asyncapi import describe

    text = json.dumps(describe(load(app, params), api_version), indent=2)
    if as_json:
        print(text)
        return
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = False, False  # type: ignore[assignment]
    yaml.dump(json.loads(text), sys.stdout.buffer)  # read back, so that shared parts do not become aliases
