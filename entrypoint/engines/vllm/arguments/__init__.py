"""This package reads, repairs and checks vLLM's arguments and variables."""
