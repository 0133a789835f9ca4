"""This package finds the GPUs that a container may use, and describes cards by name."""
