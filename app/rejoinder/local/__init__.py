"""Runs an application in this process, with no broker."""
