"""This package checks and sizes a start of vLLM on NVIDIA or AMD GPUs."""
