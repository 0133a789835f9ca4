"""Have the engine's own interpreter do once what every start would repeat."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from entrypoint.core import codes
from entrypoint.core.errors import PrepareError
from entrypoint.core.finding import Finding, info, warning
from entrypoint.engines.vllm.install.packages import Site, interpreter_of, site_of
from entrypoint.engines.vllm.install.record import (
    FORMAT,
    MODEL_INFO_INDEX,
    imports_path,
    model_infos_path,
    record_path,
    transformers_tables,
)
from entrypoint.util.units import counted, human

ASK = Path(__file__).parents[1] / "install/ask.py"
INSPECT = Path(__file__).with_name("inspect_models.py")
COMPILE = Path(__file__).with_name("compile_bytecode.py")
STEP_SECONDS = 1800  # under a minute on two cores; an emulated build is tens of times slower
# It must reach no network.
QUIET = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
AGAIN = "mend that and run it again; until then,"


@dataclass(frozen=True)
class Installed:
    python: str
    package: str
    site: Site
    env: Mapping[str, str]


def prepare(program: str, env: Mapping[str, str]) -> Iterator[Finding]:
    site, python = site_of(program, env), interpreter_of(program, env)
    package = site.package("vllm")
    if python is None or package is None:
        message = f"{program} is not a script of a Python that has vLLM"
        yield warning(codes.PREPARE_FAILED, message, "put the engine's own script first on PATH")
        return
    vllm = Installed(python, package, site, env)
    try:
        yield info(codes.PREPARE, write_record(vllm))
    except PrepareError as problem:
        yield warning(codes.PREPARE_FAILED, str(problem), f"{AGAIN} starts rely on a scan of vLLM")
    # Bytecode comes last: what the imports before it left shows what a start needs.
    for step in (write_model_infos, compile_bytecode):
        try:
            yield info(codes.PREPARE, step(vllm))
        except PrepareError as problem:
            yield warning(codes.PREPARE_PARTIAL, str(problem), f"{AGAIN} starts are slower")


def _stamp(path: str) -> tuple[int, int, int]:
    found = os.stat(path)
    return found.st_size, found.st_mtime_ns, zlib.crc32(Path(path).read_bytes())


def write_record(vllm: Installed) -> str:
    path = record_path(vllm.package, vllm.env)
    with _scratch_beside(path) as scratch:
        asked = _run(vllm, ASK, scratch, "could not be asked")
        if not os.path.samefile(asked["folder"], vllm.package):
            raise PrepareError(f"{vllm.python} imports {asked['folder']}, not {vllm.package}")
        sources = {os.path.relpath(p, asked["folder"]): _stamp(p) for p in asked["sources"]}
        tables = {name: _stamp(path) for name, path in transformers_tables(vllm.site).items()}
        record = {"packages": vllm.site.distributions, "sources": sources, "transformers": tables}
        whole = scratch / path.name
        whole.write_text(json.dumps({"format": FORMAT, **record, "answers": asked["answers"]}))
        whole.chmod(0o644)
        whole.replace(path)
        listing = imports_path(vllm.package, vllm.env)
        listing.write_bytes(b"\n".join(map(os.fsencode, asked["imports"])))
        listing.chmod(0o644)
    flags = len(asked["answers"]["parser"])
    return f"vLLM {asked['version']} has {flags} flags; its record is {path}"


def write_model_infos(vllm: Installed) -> str:
    path = model_infos_path(vllm.package, vllm.env)
    with _scratch_beside(path) as scratch:
        shutil.rmtree(path, ignore_errors=True)  # an earlier install's
        names = _run(vllm, INSPECT, scratch, "could not inspect its models")
        folder = scratch / "modelinfos"
        saved = {key: name for key, name in names.items() if name and (folder / name).exists()}
        if not saved:
            return "this vLLM saves nothing of its model classes here, so each start inspects one"
        (folder / MODEL_INFO_INDEX).write_text(json.dumps(saved))
        for file in folder.iterdir():
            file.chmod(0o644)
        folder.chmod(0o755)
        folder.replace(path)
    return f"{len(saved)} of {len(names)} model architectures are inspected, in {path}"


def compile_bytecode(vllm: Installed) -> str:
    with _scratch_beside(record_path(vllm.package, vllm.env)) as scratch:
        done = _run(vllm, COMPILE, scratch, "could not be compiled", vllm.package)
    if not done["modules"]:
        raise PrepareError(f"no bytecode can be written in {vllm.package}; run it as its owner")
    return f"{counted(done['modules'], 'module')} have bytecode, {human(done['bytes'])} in all"


@contextlib.contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            yield Path(scratch)
    except OSError as failure:
        fix = "run it as a user who can write there, or set PREFLIGHT_RECORDS to another folder"
        raise PrepareError(f"{path} cannot be written: {failure.strerror}; {fix}") from None


def _run(vllm: Installed, script: Path, scratch: Path, failure_is: str, *args: str) -> Any:
    """The JSON that the script writes. Apart from bytecode, it leaves files only in `scratch`."""
    out = scratch / "answer.json"
    private = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME", "VLLM_CACHE_ROOT"), str(scratch))
    # A nameless UID has no USER, and torch looks one up.
    env = {"USER": "vllm", **vllm.env, **QUIET, **private}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        done = subprocess.run(
            [vllm.python, script, out, *args],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=STEP_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise PrepareError(f"vLLM {failure_is} in {STEP_SECONDS} s") from None
    except OSError as failure:
        raise PrepareError(f"{vllm.python} cannot be run: {failure.strerror}") from None
    if done.returncode or not out.exists():
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise PrepareError(f"vLLM {failure_is}: {last or f'status {done.returncode}'}")
    return json.loads(out.read_bytes())
