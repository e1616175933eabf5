"""Working hours and holidays, and the arithmetic on them."""
