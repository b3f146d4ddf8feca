"""Allocations, the pools that they come from, and Arrays."""
