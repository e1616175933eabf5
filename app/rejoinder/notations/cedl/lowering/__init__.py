"""Checks CEDL declarations, and turns each composite into an operator."""

from rejoinder.notations.cedl.lowering.declaring import declare

__all__ = ["declare"]
