"""Calls into a backend, and the progress of its queues."""
