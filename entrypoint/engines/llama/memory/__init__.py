"""This package estimates llama-server's memory, and sizes the server to fit."""
