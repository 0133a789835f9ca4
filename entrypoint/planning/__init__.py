"""This package runs an engine's steps over a draft of the start, and judges the result."""
