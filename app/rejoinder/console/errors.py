class CannotMeet(Exception):
    """A request that cannot be met, in words for the person who made it."""

    def __init__(self, message: str, status: int = 422) -> None:
        super().__init__(message)
        self.status = status
