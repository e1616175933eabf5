"""Dura: queries and actions, checked and turned into operators."""

from rejoinder.compiler.dura.declaring import declare

__all__ = ["declare"]
