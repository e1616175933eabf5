"""An operator's mistakes, each with what must show of it and its remedy."""
