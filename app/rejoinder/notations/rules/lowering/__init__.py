"""Makes operators of checked rules."""
