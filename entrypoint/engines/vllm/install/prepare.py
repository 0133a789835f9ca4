"""Have the engine's own interpreter write its record."""

import json
import os
import subprocess
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from entrypoint.engines.vllm.install.packages import interpreter_of, site_of
from entrypoint.engines.vllm.install.record import FORMAT, record_path
from entrypoint.plan import PrepareError

ASK = Path(__file__).with_name("ask.py")
ASK_SECONDS = 600  # 11 s on two cores; an emulated build is tens of times slower
# It must reach no network, and leave nothing in the image.
QUIET = {
    "HF_HUB_OFFLINE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def _stamp(path: str) -> tuple[int, int, int]:
    found = os.stat(path)
    return found.st_size, found.st_mtime_ns, zlib.crc32(Path(path).read_bytes())


def write_record(program: str, env: Mapping[str, str]) -> str:
    """Ask the vLLM behind `program`, and say what was written."""
    site, python = site_of(program, env), interpreter_of(program, env)
    package = site.package("vllm")
    if python is None or package is None:
        raise PrepareError(f"{program} is not a script of a Python that has vLLM")
    path = record_path(package, env)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            asked = _ask(python, env, scratch)
            if not os.path.samefile(asked["folder"], package):
                raise PrepareError(f"{python} imports {asked['folder']}, not {package}")
            sources = {os.path.relpath(p, asked["folder"]): _stamp(p) for p in asked["sources"]}
            record = {"packages": site.distributions, "sources": sources}
            whole = Path(scratch, path.name)
            whole.write_text(json.dumps({"format": FORMAT, **record, "answers": asked["answers"]}))
            whole.chmod(0o644)
            whole.replace(path)
    except OSError as failure:
        fix = "run it as a user who can write there, or set PREFLIGHT_RECORDS to another folder"
        raise PrepareError(f"{path} cannot be written: {failure.strerror}; {fix}") from None
    flags = len(asked["answers"]["parser"])
    return f"vLLM {asked['version']} has {flags} flags; its record is {path}"


def _ask(python: str, env: Mapping[str, str], scratch: str) -> Any:
    out = Path(scratch, "answers.json")
    # A nameless UID has no USER, and torch looks one up.
    private = {"USER": "vllm", **env, **QUIET, "TMPDIR": scratch, "XDG_CACHE_HOME": scratch}
    try:
        done = subprocess.run(
            [python, ASK, out],
            env=private,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=ASK_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise PrepareError(f"vLLM gave no answer in {ASK_SECONDS} s") from None
    except OSError as failure:
        raise PrepareError(f"{python} cannot be run: {failure.strerror}") from None
    if done.returncode or not out.exists():
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise PrepareError(f"vLLM could not be asked: {last or f'status {done.returncode}'}")
    return json.loads(out.read_bytes())
