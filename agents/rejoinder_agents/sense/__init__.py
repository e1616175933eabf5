"""The sense role."""
