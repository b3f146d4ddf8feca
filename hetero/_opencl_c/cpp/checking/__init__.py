"""The checked translation, in which a kernel reports its own bugs. docs/design.md explains it."""
