"""Names the tables of a changelog. Spaces and dots join the parts of a name, so a user's name may hold neither."""

_ESCAPES = str.maketrans({"%": "%25", " ": "%20", ".": "%2E"})


def escaped(name: str) -> str:
    return name.translate(_ESCAPES)


def table_name(kind: str, *names: str) -> str:
    """`kind` is the engine's own word, and `names` are the user's."""
    return " ".join([kind, *map(escaped, names)])
