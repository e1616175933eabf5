"""Checks SQL queries and turns them into operators."""

from rejoinder.notations.sql.lowering.declaring import declare

__all__ = ["declare"]
