"""vLLM's CPU backend."""
