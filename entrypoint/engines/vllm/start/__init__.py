"""Rules that shorten a start."""
