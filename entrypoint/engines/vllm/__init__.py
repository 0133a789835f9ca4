"""This package holds everything that the launcher knows about vLLM."""

NAME = "vllm"
SECTION = "vllm"  # This is vLLM's key in a machine file.
# `python -m` starts the server from either of these modules. The second replaces the first.
API_SERVER = "vllm.entrypoints.openai.api_server"
API_SERVER_ENTRY = "vllm.entrypoints.launchers.api_server.entry"
SERVER_MODULES = (API_SERVER, API_SERVER_ENTRY)
