"""Let the installed vLLM go through a start, with no GPU and no weight data."""
