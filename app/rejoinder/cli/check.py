def check() -> None:
    """Coming."""
