"""Algorithms over Arrays, written once in OpenCL C on the public API."""
