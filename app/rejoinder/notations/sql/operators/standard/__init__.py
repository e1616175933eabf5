"""The operators of standard streaming SQL. Each has a stage of its own, and is fed rows by their keys."""
