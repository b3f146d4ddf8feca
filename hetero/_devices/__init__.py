"""Platforms, devices, slices and contexts."""
