"""This package reads, repairs and checks llama-server's arguments."""
