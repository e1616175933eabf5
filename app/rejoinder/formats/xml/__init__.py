"""XML: one element for each record."""
