"""Algorithms that run on every device. They are written on the public API."""
