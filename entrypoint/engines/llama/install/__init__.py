"""This package finds out what the installed llama-server can do."""
