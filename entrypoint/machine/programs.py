"""Find programs and libraries as the engine would."""

import glob
import os
import re
from collections.abc import Mapping

from entrypoint.core.errors import ProgramError
from entrypoint.machine import bundle
from entrypoint.machine.facts import Compilers, CudaLibraries

_CALLS_LAUNCHER = re.compile(rb"""(?m)^[^#\n]*(llm-entrypoint["']?\s|from entrypoint\.__main__ )""")
SCRIPT_HEAD = 1024  # This many bytes are read from the start of a program to recognise it.
# llama.cpp's images keep their programs here, outside PATH.
OFF_PATH = {"llama-server": "/app/llama-server", "llama": "/app/llama"}


def which(name: str, env: Mapping[str, str]) -> str | None:
    """Return the path of a program, or None if PATH has no executable of that name."""
    return next(filter(_is_executable, _candidates(name, env)), None)


def find_engine(name: str, env: Mapping[str, str]) -> str | None:
    """Return the path of an engine's program, or None. A link to the launcher does not count."""
    return next(filter(_is_executable, _engine_candidates(name, env)), None)


def executable(name: str, env: Mapping[str, str], *, is_engine: bool) -> str:
    """Return a program's path, or raise ProgramError with the status that a shell would use."""
    candidates = _engine_candidates(name, env) if is_engine else _candidates(name, env)
    if path := next(filter(_is_executable, candidates), None):
        return path
    if candidates:
        raise ProgramError(126, f"{candidates[0]} is not executable; run `chmod +x` on it")
    raise ProgramError(127, f"{name} was not found; install it, or add its folder to PATH")


def _candidates(name: str, env: Mapping[str, str]) -> list[str]:
    if os.path.basename(name) != name:
        return [name] if os.path.exists(name) else []
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    return list(filter(os.path.isfile, (os.path.join(folder or ".", name) for folder in folders)))


def _engine_candidates(name: str, env: Mapping[str, str]) -> list[str]:
    """Return the files that may be the engine's program.

    The launcher's images link the engines' names to the launcher, and those links are left out.
    """
    if os.sep in name and is_launcher(name):
        name = os.path.basename(name)
    paths = _candidates(name, env)
    if name in OFF_PATH and os.path.isfile(OFF_PATH[name]):
        paths.append(OFF_PATH[name])
    return [path for path in paths if not is_launcher(path)]


def _is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def is_launcher(path: str) -> bool:
    """Return whether the file is the launcher, a link to it, or a script that calls it."""
    head = script_head(path)
    if head.startswith(b"#!"):
        return _CALLS_LAUNCHER.search(head) is not None
    return os.path.basename(os.path.realpath(path)) == "llm-entrypoint"


def script_head(path: str) -> bytes:
    """Return the first bytes of a file, or no bytes if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read(SCRIPT_HEAD)
    except OSError:
        return b""


def read_compilers(env: Mapping[str, str]) -> Compilers:
    def found(variable: str, *defaults: str) -> bool:
        names = env.get(variable, "").split()[:1] or defaults
        return any(which(name, env) for name in names)

    # Triton and torch's inductor try these names.
    return Compilers(c=found("CC", "gcc", "clang"), cxx=found("CXX", "g++"))


def _library_path(env: Mapping[str, str]) -> list[str]:
    return [folder for folder in env.get("LD_LIBRARY_PATH", "").split(":") if folder]


def find_tini(env: Mapping[str, str]) -> str | None:
    return bundle.find(bundle.TINI) or which("tini", env) or which("tini-static", env)


def find_tcmalloc(env: Mapping[str, str]) -> str | None:
    """Return the path of the image's tcmalloc or else the bundle's, or None if none is usable."""
    import platform  # A start of llama-server does not need this import.

    always_searched = [f"/usr/lib/{platform.machine()}-linux-gnu", "/usr/lib64"]
    folders = [*_library_path(env), *always_searched, "/usr/local/lib", "/usr/lib"]
    names = ("libtcmalloc_minimal.so.4", "libtcmalloc.so.4")
    paths = (os.path.join(folder, name) for name in names for folder in folders)
    return next(filter(os.path.isfile, paths), None) or _bundled_tcmalloc(always_searched)


def _bundled_tcmalloc(always_searched: list[str]) -> str | None:
    """Return the path of the bundle's tcmalloc, or None if it cannot be preloaded safely.

    It needs libstdc++ in a folder that the loader always searches. Without that, no program would
    start while it is preloaded.
    """
    bundled = bundle.find(bundle.TCMALLOC)
    # A path in LD_PRELOAD cannot contain these characters.
    if bundled is None or re.search(r"[:\s$]", bundled):
        return None
    runtimes = (os.path.join(folder, "libstdc++.so.6") for folder in always_searched)
    return bundled if any(map(os.path.isfile, runtimes)) else None


def read_cuda_libraries(env: Mapping[str, str], driver_cuda: str | None) -> CudaLibraries:
    """Read whether CUDA_HOME exists, and whether a forward-compatibility libcuda loads first."""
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
