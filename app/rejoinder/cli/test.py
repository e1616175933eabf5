def test() -> None:
    """Coming."""
