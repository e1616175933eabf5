"""Dura: queries and actions, checked and turned into operators."""

from rejoinder.notations.dura.lowering.declaring import declare

__all__ = ["declare"]
