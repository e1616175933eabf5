"""Failures that a user can act on."""


class CannotRun(Exception):
    """Ends a command with its message as one line, and no traceback."""
