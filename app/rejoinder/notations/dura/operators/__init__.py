"""Runs Dura: event queries, and the instances of actions."""
