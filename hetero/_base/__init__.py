"""Errors, checks and the state of the process: what every other layer uses."""
