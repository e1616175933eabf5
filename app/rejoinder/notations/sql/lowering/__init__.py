"""Checks SQL queries and turns them into operators."""
