"""Seeded property tests: random applications and events, on the reference, the engine and a simulated cluster."""
