"""Checks and plans standard streaming SQL: queries over streams that have no window in brackets."""
