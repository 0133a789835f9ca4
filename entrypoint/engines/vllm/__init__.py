"""This package holds everything that the launcher knows about vLLM."""

NAME = "vllm"
SECTION = "vllm"  # This is its key in a machine file.
API_SERVER = "vllm.entrypoints.openai.api_server"
