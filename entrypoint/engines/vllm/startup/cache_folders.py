"""Prepare the cache folders just before the engine starts.

Each public function is the work of a `LaunchTask`, so it takes the engine's program and environment
last.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from entrypoint.engines.vllm.install.packages import interpreter_of
from entrypoint.engines.vllm.install.record import model_infos_of
from entrypoint.util.deadline import running, within

TIDY = Path(__file__).with_name("tidy.py")
# The work takes a second on a local disk, and tens of times longer on network storage.
TIMEOUT_SECONDS = 30


def tidy_bytecode(folder: str, program: str, env: Mapping[str, str]) -> None:
    _tidy("bytecode", folder, program, env)


def tidy_compiled_code(
    paths: Sequence[str], vllm_root: str | None, program: str, env: Mapping[str, str]
) -> None:
    """Create the cache folders, and remove damaged entries from vLLM's own.

    The other libraries write each entry under a temporary name first, so theirs need no check.
    """
    within(TIMEOUT_SECONDS, lambda: _make_folders(paths))
    if vllm_root:
        _tidy("compiled", vllm_root, program, env)


def _make_folders(paths: Sequence[str]) -> None:
    for path in paths:
        os.makedirs(path, exist_ok=True)


def _tidy(kind: str, folder: str, program: str, env: Mapping[str, str]) -> None:
    """Run tidy.py on the folder with vLLM's interpreter, and raise OSError if it fails."""
    python = interpreter_of(program, env)
    if python is None:
        raise FileNotFoundError(f"{program} does not name a Python interpreter")
    script_env = {name: value for name, value in env.items() if name != "PYTHONPYCACHEPREFIX"}
    with running([python, "-B", str(TIDY), kind, folder], script_env, TIMEOUT_SECONDS) as output:
        last_line = output().strip().rpartition("\n")[2]
    if last_line != "tidy":
        raise OSError(last_line or "the check of the folder crashed")


def copy_model_infos(
    prepared: str,
    architectures: Sequence[str],
    vllm_root: str,
    _program: str,
    _env: Mapping[str, str],
) -> None:
    """Copy what `prepare` saved about these architectures into vLLM's cache."""

    def copy() -> None:
        for architecture in architectures:
            for source in model_infos_of(Path(prepared), architecture):
                _copy_atomically(source, Path(vllm_root, "modelinfos", source.name))

    within(TIMEOUT_SECONDS, copy)


def _copy_atomically(source: Path, target: Path) -> None:
    """Copy a file unless the target already matches it.

    A link would not do, because another image may mount the same volume.
    """
    content = source.read_bytes()
    if target.exists() and target.read_bytes() == content:
        return
    import tempfile  # The import is lazy, because most starts copy nothing.

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        copy = Path(scratch, source.name)
        copy.write_bytes(content)
        copy.replace(target)
