"""Records to events, and back."""
