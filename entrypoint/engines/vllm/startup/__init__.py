"""This package shortens vLLM's start, by keeping compiled code and by reading files ahead."""
