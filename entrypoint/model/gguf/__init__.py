"""This package reads a GGUF model's headers."""
