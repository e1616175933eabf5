def plan() -> None:
    """Coming."""
