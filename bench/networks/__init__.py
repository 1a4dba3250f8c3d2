"""The architectures of the zoo."""
