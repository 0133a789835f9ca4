"""This package sizes vLLM's weights and KV cache, on any device."""
