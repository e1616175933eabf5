"""Complex actions and queries in Dura."""
