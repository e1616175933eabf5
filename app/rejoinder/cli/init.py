def init() -> None:
    """Coming."""
