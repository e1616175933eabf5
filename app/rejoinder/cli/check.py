"""`rejoinder check`."""

from rejoinder.cli.options import App, Params, load


def check(app: App, params: Params = None) -> None:
    """Check names, types, keys and cycles, and report every error."""
    compiled = load(app, params)
    sizes = {"event type": len(list(compiled.application.types)), "rule": len(compiled.context.rules)}
    sizes |= {"warning": len(compiled.warnings)} if compiled.warnings else {}
    print("ok: " + ", ".join(f"{size} {noun}{'s' * (size != 1)}" for noun, size in sizes.items()))
