"""This package covers how vLLM spreads a start over processes, GPUs and pods."""
