"""What the installed vLLM has, by its own record or its files. This touches the system."""
