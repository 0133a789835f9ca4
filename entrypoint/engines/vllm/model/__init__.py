"""This package reads the checkpoint that vLLM will load, and checks the arguments against it."""
