"""Checks SQL queries and turns them into operators."""

from rejoinder.compiler.sql.declaring import declare

__all__ = ["declare"]
