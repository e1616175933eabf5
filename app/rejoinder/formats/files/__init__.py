"""Files to events, whatever their format: opening, reading in blocks, and sorting."""
