"""Checks CEDL declarations, and turns each composite into an operator."""
