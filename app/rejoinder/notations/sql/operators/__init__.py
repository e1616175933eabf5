"""Runs SQL queries: windows with what is computed over them, and row patterns."""
