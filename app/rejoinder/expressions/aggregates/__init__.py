"""The aggregates of all notations. `table` declares them, from the parts that lie beside it."""
