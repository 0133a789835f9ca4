"""This module tells `check` what llama-server's commands, flags and variables mean."""

from entrypoint.engines.check_types import ManifestWords

MANIFEST_WORDS = ManifestWords(
    sign_pattern=r"\.gguf\b|\bLLAMA_ARG_|(^| )(-hf|-ngl|--ctx-size|--n-gpu-layers)\b",
    variable_pattern=r"LLAMA_ARG_",
    module_pattern=r"llama_cpp\.server",
    name_flags=("--alias",),
    repo_flags=("--hf-repo",),
    repo_file_flags=("--hf-file",),
    far_reaching_pattern=r"device|gpu-layers",
)
