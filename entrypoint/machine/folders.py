"""List the folders that vLLM and its libraries write to, and the variables that move them."""

import posixpath
import re
from collections.abc import Mapping

from entrypoint.util.units import MIB

TEMPORARY = ("/tmp", "/var/tmp", "/usr/tmp")  # Python's tempfile tries them in this order.
LAST_RESORT = "/dev/shm"

# This maps each variable to its default folder below HOME.
HOME_CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "TRITON_CACHE_DIR": ".triton/cache",
    "CUDA_CACHE_PATH": ".nv/ComputeCache",
}
# This maps each variable to its default folder below XDG_CACHE_HOME.
NESTED_CACHES = {"VLLM_CACHE_ROOT": "vllm", "HF_HOME": "huggingface"}
# These caches hold only compiled code, so moving one loses nothing but time.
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
# The engine only reads these paths below HOME. They hold the packages of `pip install --user`, and
# the credentials for model stores.
HOME_FILES = {
    "PYTHONUSERBASE": ".local",
    "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials",
    "AWS_CONFIG_FILE": ".aws/config",
    "CLOUDSDK_CONFIG": ".config/gcloud",
    "NETRC": ".netrc",
}
COMPILED_GRAPHS = "torch_compile_cache"  # This folder lies below VLLM_CACHE_ROOT.
DOWNLOADED_KERNELS = "cubins"  # This folder lies below FlashInfer's workspace.
# One start writes 130 MiB of bytecode, and three times that is allowed for its compiled graphs.
ROOM_FOR_CACHES = 512 * MIB
_VARIABLE = re.compile(r"\$(\w+)|\$\{([^}]*)\}", re.A)  # Python's expandvars takes these forms.


def home_of(env: Mapping[str, str], passwd_home: str | None) -> str:
    return env.get("HOME") or passwd_home or "/"


def cache_folders(env: Mapping[str, str], home: str) -> dict[str, str]:
    """Return each cache's folder as its library resolves it, by the variable that moves it."""
    folders = {
        name: env.get(name) or posixpath.join(home, default)
        for name, default in HOME_CACHES.items()
    }
    for name, default in NESTED_CACHES.items():
        folders[name] = env.get(name) or posixpath.join(folders["XDG_CACHE_HOME"], default)
    explicit_hub = env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE")
    folders["HF_HUB_CACHE"] = explicit_hub or posixpath.join(folders["HF_HOME"], "hub")
    folders |= {name: env[name] for name in COMPILE_CACHES if env.get(name)}
    return {name: as_owner_reads(name, path, env, home) for name, path in folders.items()}


def as_owner_reads(variable: str, path: str, env: Mapping[str, str], home: str) -> str:
    """Expand a variable's path as the library that reads this variable would.

    vLLM expands `~` in its folders. The hub's library expands `~`, and then `$NAME` too.
    """
    if variable.startswith(("HF_", "VLLM_")):
        path = with_home(path, home)
    if variable.startswith("HF_"):
        values = {**env, "HOME": home}
        path = _VARIABLE.sub(lambda use: values.get(use[1] or use[2], use[0]), path)
    return path


def with_home(path: str, home: str) -> str:
    """Expand a leading `~` as Python would for a process with that home."""
    if path == "~" or path.startswith("~/"):
        return (home.rstrip("/") + path[1:]) or "/"
    return posixpath.expanduser(path)  # `~name` is another user's home, so HOME does not affect it.


def token_file(env: Mapping[str, str], home: str) -> str:
    """Return the path of the file in which the hub's library stores its token."""
    path = env.get("HF_TOKEN_PATH") or posixpath.join(cache_folders(env, home)["HF_HOME"], "token")
    return as_owner_reads("HF_TOKEN_PATH", path, env, home)


def home_files(env: Mapping[str, str], home: str) -> dict[str, str]:
    """Return the files that would move with HOME, keyed by the variable that would keep each."""
    files = {
        name: posixpath.join(home, default)
        for name, default in HOME_FILES.items()
        if name not in env
    }
    return files | {"HF_TOKEN_PATH": token_file(env, home)}


def written_folders(env: Mapping[str, str], home: str) -> tuple[str, ...]:
    """Return the folders in which the engine creates files."""
    caches = cache_folders(env, home)
    config = posixpath.join(caches["XDG_CONFIG_HOME"], "vllm")
    own = (path for name, path in caches.items() if not name.startswith("XDG_"))
    return (*own, config, flashinfer_workspace(caches.get("FLASHINFER_WORKSPACE_BASE", home)))


def flashinfer_workspace(base: str) -> str:
    """Return FlashInfer's cache folder below `base`. FlashInfer ignores XDG_CACHE_HOME."""
    return posixpath.join(base, ".cache/flashinfer")


def kept_folder(volume: str, build: str, device: str) -> str:
    """Return the folder in which a cache volume keeps compiled code for this build and device."""
    return posixpath.join(volume, build, device)
