"""Checks a launch's arguments and range, and packs them for a backend."""
