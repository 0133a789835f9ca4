"""This package holds everything that the launcher knows about llama-server."""

NAME = "llama-server"
SECTION = "llama_server"  # This is the engine's key in a machine file.
