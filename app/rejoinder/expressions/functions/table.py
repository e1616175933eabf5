"""The one table, which the modules beside it fill."""

from rejoinder.expressions.calls import FunctionTable

FUNCTIONS = FunctionTable()
typed, generic = FUNCTIONS.typed, FUNCTIONS.generic
