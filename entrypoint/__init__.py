"""A container entrypoint for LLM servers."""

__version__ = "0.1.0"
