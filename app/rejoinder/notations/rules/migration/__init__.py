"""Carries the rules' state from one version to the next."""
