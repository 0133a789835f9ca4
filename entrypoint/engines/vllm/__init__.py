"""This package holds everything that the launcher knows about vLLM."""

NAME = "vllm"
SECTION = "vllm"  # This is vLLM's key in a machine file.
API_SERVER = "vllm.entrypoints.openai.api_server"
