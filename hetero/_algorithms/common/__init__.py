"""What the algorithms share: types, operations, users' expressions, policies and C headers."""
