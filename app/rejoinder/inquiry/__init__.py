"""Answers questions about what an application did, or would do. Nothing here changes anything."""
