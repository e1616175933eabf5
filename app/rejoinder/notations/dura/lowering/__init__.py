"""Checks queries and actions, and turns them into operators."""
