"""Reads `.sql` files."""
