"""Find programs and libraries as the engine would."""

import glob
import os
import platform
import re
from collections.abc import Mapping

from entrypoint.machine.facts import Compilers, CudaLibraries
from entrypoint.plan import ProgramError

_CALLS_LAUNCHER = re.compile(rb"""(?m)^[^#\n]*(llm-entrypoint["']?\s|from entrypoint\.__main__ )""")
SCRIPT_HEAD = 1024


def which(name: str, env: Mapping[str, str]) -> str | None:
    return next((path for path in _candidates(name, env) if _is_executable(path)), None)


def executable(name: str, env: Mapping[str, str]) -> str:
    if path := which(name, env):
        return path
    if blocked := next(iter(_candidates(name, env)), None):
        raise ProgramError(126, f"{blocked} is not executable; run `chmod +x` on it")
    raise ProgramError(127, f"{name} was not found; install it, or add its folder to PATH")


def _candidates(name: str, env: Mapping[str, str]) -> list[str]:
    """Our images link `vllm` and `llama-server` to the launcher; those links are passed over."""
    base = os.path.basename(name)
    if base != name and not _is_launcher(name):
        return [name] if os.path.exists(name) else []
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    paths = (os.path.join(folder or ".", base) for folder in folders)
    return [path for path in paths if os.path.isfile(path) and not _is_launcher(path)]


def _is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _is_launcher(path: str) -> bool:
    if os.path.basename(path) not in ("vllm", "llama-server"):
        return False
    head = script_head(path)
    return head.startswith(b"#!") and _CALLS_LAUNCHER.search(head) is not None


def script_head(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(SCRIPT_HEAD)
    except OSError:
        return b""


def read_compilers(env: Mapping[str, str]) -> Compilers:
    def found(variable: str, *defaults: str) -> bool:
        names = env.get(variable, "").split()[:1] or defaults
        return any(which(name, env) for name in names)

    # The names that Triton and torch's inductor try.
    return Compilers(c=found("CC", "gcc", "clang"), cxx=found("CXX", "g++"))


def _library_path(env: Mapping[str, str]) -> list[str]:
    return [folder for folder in env.get("LD_LIBRARY_PATH", "").split(":") if folder]


def find_tcmalloc(env: Mapping[str, str], root: str = "/") -> str | None:
    system = (f"usr/lib/{platform.machine()}-linux-gnu", "usr/lib64", "usr/local/lib", "usr/lib")
    folders = [*_library_path(env), *(os.path.join(root, folder) for folder in system)]
    names = ("libtcmalloc_minimal.so.4", "libtcmalloc.so.4")
    paths = (os.path.join(folder, name) for name in names for folder in folders)
    return next((path for path in paths if os.path.isfile(path)), None)


def read_cuda_libraries(env: Mapping[str, str], driver_cuda: str | None) -> CudaLibraries:
    home = env.get("CUDA_HOME")
    home_exists = os.path.isdir(home) if home else None
    for folder in _library_path(env):
        if not os.path.exists(os.path.join(folder, "libcuda.so.1")):
            continue
        versions = glob.glob(os.path.join(glob.escape(folder), "libcuda.so.*.*"))
        if "compat" in folder and versions:
            version = max(versions).rpartition("libcuda.so.")[2]
            return CudaLibraries(driver_cuda, version, folder, home_exists)
        break
    return CudaLibraries(driver_cuda, home_exists=home_exists)
