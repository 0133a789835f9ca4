"""Make cache folders fit for use."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from entrypoint.engines.vllm.install.packages import interpreter_of
from entrypoint.engines.vllm.install.record import model_infos_of
from entrypoint.util.deadline import running, within

TIDY = Path(__file__).with_name("tidy.py")
SECONDS = 30  # a second on a local disk; network storage is tens of times slower


def tidy_bytecode(folder: str, program: str, env: Mapping[str, str]) -> None:
    _tidy("bytecode", folder, program, env)


def tidy_compiled_code(
    paths: Sequence[str], vllm_root: str | None, program: str, env: Mapping[str, str]
) -> None:
    """The other libraries write each entry under another name first."""
    within(SECONDS, lambda: _make(paths))
    if vllm_root:
        _tidy("compiled", vllm_root, program, env)


def _make(paths: Sequence[str]) -> None:
    for path in paths:
        os.makedirs(path, exist_ok=True)


def _tidy(kind: str, folder: str, program: str, env: Mapping[str, str]) -> None:
    python = interpreter_of(program, env)
    if python is None:
        raise FileNotFoundError(f"{program} names no Python")
    own = {name: value for name, value in env.items() if name != "PYTHONPYCACHEPREFIX"}
    with running([python, "-B", str(TIDY), kind, folder], own, SECONDS) as output:
        last_line = output().strip().rpartition("\n")[2]
    if last_line != "tidy":
        raise OSError(last_line or "its check crashed")


def copy_model_infos(
    prepared: str,
    architectures: Sequence[str],
    vllm_root: str,
    _program: str,
    _env: Mapping[str, str],
) -> None:
    def copy() -> None:
        for architecture in architectures:
            for source in model_infos_of(Path(prepared), architecture):
                _copy_whole(source, Path(vllm_root, "modelinfos", source.name))

    within(SECONDS, copy)


def _copy_whole(source: Path, target: Path) -> None:
    """It is a copy and not a link, because another image may mount the same volume."""
    if target.exists() and filecmp.cmp(source, target, shallow=False):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        os.replace(shutil.copyfile(source, Path(scratch, source.name)), target)
