"""This package prints the results of `check`."""
