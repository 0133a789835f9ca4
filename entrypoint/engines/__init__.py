"""This package has a folder for each engine, and the code that chooses and finds an engine."""
