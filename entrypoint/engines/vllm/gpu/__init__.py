"""vLLM's CUDA backend."""
