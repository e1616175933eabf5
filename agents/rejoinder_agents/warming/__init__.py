"""Builds the state of a version that starts warm, in a child process of one worker."""
