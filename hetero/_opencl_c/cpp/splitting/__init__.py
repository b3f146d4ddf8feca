"""Writes a kernel as one function that runs a whole work-group, in loops over its work-items.

`lowering` makes steps of the syntax tree, `planning` gives each a level, and `writing` makes the
text. docs/design.md explains the levels.
"""
