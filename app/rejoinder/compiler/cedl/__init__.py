"""Checks CEDL declarations, and turns each composite into an operator."""

from rejoinder.compiler.cedl.declaring import declare

__all__ = ["declare"]
