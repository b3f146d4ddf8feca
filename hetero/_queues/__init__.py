"""Queues and what they run: launches, copies, fills and graphs."""
