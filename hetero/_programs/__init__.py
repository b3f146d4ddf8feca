"""Programs, their builds and the kernel cache."""
