"""The Composite Event Definition Language: its grammar, and what its text declares."""
