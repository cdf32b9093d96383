"""Makes synthetic training images."""
