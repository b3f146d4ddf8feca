"""Checked queues, which look for a kernel's own bugs. It is loaded by the first of them."""
