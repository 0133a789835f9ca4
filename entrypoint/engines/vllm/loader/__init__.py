"""How vLLM loads a checkpoint: which files it reads, and what it builds. This touches files."""
