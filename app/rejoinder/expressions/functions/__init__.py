"""The functions of all notations, one entry each. What has no answer gives null rather than raising."""

from rejoinder.expressions.functions import (  # noqa: F401 - each declares its functions
    any_type,
    casts,
    clock,
    dates,
    encodings,
    lists,
    numbers,
    patterns,
    texts,
    time_layouts,
)
from rejoinder.expressions.functions.table import FUNCTIONS

__all__ = ["FUNCTIONS"]
