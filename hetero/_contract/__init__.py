"""What a backend implements, and how backends are found."""
