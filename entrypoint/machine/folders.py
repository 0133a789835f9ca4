"""The folders that vLLM and its libraries write to, and the variables that move them."""

import posixpath
from collections.abc import Mapping

from entrypoint.units import MIB

TEMPORARY = ("/tmp", "/var/tmp", "/usr/tmp")  # in the order that Python's tempfile tries
LAST_RESORT = "/dev/shm"

# Variable, and the default below HOME.
HOME_CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "TRITON_CACHE_DIR": ".triton/cache",
    "CUDA_CACHE_PATH": ".nv/ComputeCache",
}
# Variable, and the default below the cache home.
NESTED_CACHES = {"VLLM_CACHE_ROOT": "vllm", "HF_HOME": "huggingface"}
# Caches that only hold compiled code, so that moving one loses nothing but time.
COMPILE_CACHES = (
    "VLLM_CACHE_ROOT",
    "VLLM_CONFIG_ROOT",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "FLASHINFER_WORKSPACE_BASE",
    "NUMBA_CACHE_DIR",
    "OUTLINES_CACHE_DIR",
    "CUDA_CACHE_PATH",
)
# What a start only reads below HOME: packages of `pip install --user`, and logins to model stores.
HOME_FILES = {
    "PYTHONUSERBASE": ".local",
    "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials",
    "AWS_CONFIG_FILE": ".aws/config",
    "CLOUDSDK_CONFIG": ".config/gcloud",
    "NETRC": ".netrc",
}
# Below VLLM_CACHE_ROOT, and below FlashInfer's workspace.
COMPILED_GRAPHS, DOWNLOADED_KERNELS = "torch_compile_cache", "cubins"
# One start writes 130 MiB of bytecode, and its compiled graphs are given three times that.
ROOM_FOR_CACHES = 512 * MIB


def home_of(env: Mapping[str, str], passwd_home: str | None) -> str:
    return env.get("HOME") or passwd_home or "/"


def cache_folders(env: Mapping[str, str], home: str) -> dict[str, str]:
    """Where each cache is now, by the variable that would move it."""
    folders = {name: env.get(name) or posixpath.join(home, at) for name, at in HOME_CACHES.items()}
    for name, at in NESTED_CACHES.items():
        folders[name] = env.get(name) or posixpath.join(folders["XDG_CACHE_HOME"], at)
    explicit_hub = env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE")
    folders["HF_HUB_CACHE"] = explicit_hub or posixpath.join(folders["HF_HOME"], "hub")
    return folders | {name: env[name] for name in COMPILE_CACHES if env.get(name)}


def home_files(env: Mapping[str, str], home: str) -> dict[str, str]:
    """Those that would move with HOME, by the variable that would keep them."""
    files = {name: posixpath.join(home, at) for name, at in HOME_FILES.items()}
    files["HF_TOKEN_PATH"] = posixpath.join(cache_folders(env, home)["HF_HOME"], "token")
    return {name: path for name, path in files.items() if name not in env}


def flashinfer_workspace(base: str) -> str:
    """FlashInfer ignores XDG_CACHE_HOME."""
    return posixpath.join(base, ".cache/flashinfer")


def kept_folder(volume: str, build: str, device: str) -> str:
    """Where a cache volume keeps what was compiled for one engine build and one kind of device."""
    return posixpath.join(volume, build, device)
