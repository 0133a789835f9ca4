"""This package checks and sizes a start of vLLM's CPU backend."""
