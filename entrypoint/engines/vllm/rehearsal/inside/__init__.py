"""This package runs under vLLM's own interpreter, and imports nothing else of the launcher.

Most of it pretends below vLLM, in NVML, torch and safetensors, so that vLLM's own choices of
platform and kernels run. Only seams.py, executor.py and front_end.py name vLLM's internals.
"""
