"""This package shortens vLLM's start, with bytecode, kept caches and reading ahead."""
