"""This package reads the models that llama-server will load."""
