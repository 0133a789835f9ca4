"""Run vLLM's own interpreter at image build, to do once what every start would repeat."""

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
# A step takes under a minute on two cores, and tens of times longer in an emulated build.
STEP_SECONDS = 1800
# These variables keep vLLM off the network.
OFFLINE = {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
RETRY = "fix that and run `llm-entrypoint prepare` again; until then,"


@dataclass(frozen=True)
class Installed:
    """This is the installed vLLM, with its interpreter and the folder of its package."""

    python: str
    package: str
    site: Site
    env: Mapping[str, str]


def prepare(program: str, env: Mapping[str, str]) -> Iterator[Finding]:
    """Write vLLM's record, its model infos and its bytecode, and yield a finding for each."""
    site, python = site_of(program, env), interpreter_of(program, env)
    package = site.package("vllm")
    if python is None or package is None:
        message = f"{program} does not run a Python that has vLLM installed"
        yield warning(codes.PREPARE_FAILED, message, "put the engine's own script first on PATH")
        return
    vllm = Installed(python, package, site, env)
    try:
        yield info(codes.PREPARE, write_record(vllm))
    except PrepareError as problem:
        yield warning(codes.PREPARE_FAILED, str(problem), f"{RETRY} starts rely on a scan of vLLM")
    # Bytecode comes last, because the bytecode that the earlier steps' imports left shows which
    # packages a start needs.
    for step in (write_model_infos, compile_bytecode):
        try:
            yield info(codes.PREPARE, step(vllm))
        except PrepareError as problem:
            yield warning(codes.PREPARE_PARTIAL, str(problem), f"{RETRY} starts are slower")


def _fingerprint(path: str) -> tuple[int, int, int]:
    """Return the file's size, modification time and checksum, which show a later change."""
    found = os.stat(path)
    return found.st_size, found.st_mtime_ns, zlib.crc32(Path(path).read_bytes())


def write_record(vllm: Installed) -> str:
    """Save vLLM's flags and the list of files that it imports, and return a line for the log."""
    path = record_path(vllm.package, vllm.env)
    with _scratch_beside(path) as scratch:
        reply = _run(vllm, ASK, scratch, "could not be queried")
        if not os.path.samefile(reply["folder"], vllm.package):
            raise PrepareError(f"{vllm.python} imports {reply['folder']}, not {vllm.package}")
        sources = {
            os.path.relpath(source, reply["folder"]): _fingerprint(source)
            for source in reply["sources"]
        }
        tables = {name: _fingerprint(path) for name, path in transformers_tables(vllm.site).items()}
        record = {"packages": vllm.site.distributions, "sources": sources, "transformers": tables}
        new_record = scratch / path.name
        new_record.write_text(json.dumps({"format": FORMAT, **record, "answers": reply["answers"]}))
        new_record.chmod(0o644)
        new_record.replace(path)
        listing = imports_path(vllm.package, vllm.env)
        listing.write_bytes(b"\n".join(map(os.fsencode, reply["imports"])))
        listing.chmod(0o644)
    flags = len(reply["answers"]["parser"])
    return f"vLLM {reply['version']} has {flags} flags; its record is {path}"


def write_model_infos(vllm: Installed) -> str:
    """Save what vLLM finds when it inspects each model class, and return a line for the log."""
    path = model_infos_path(vllm.package, vllm.env)
    with _scratch_beside(path) as scratch:
        shutil.rmtree(path, ignore_errors=True)  # An earlier installation may have left these.
        names = _run(vllm, INSPECT, scratch, "could not inspect its models")
        folder = scratch / "modelinfos"
        saved = {key: name for key, name in names.items() if name and (folder / name).exists()}
        if not saved:
            return "this vLLM caches no model classes here, so each start inspects its model's"
        (folder / MODEL_INFO_INDEX).write_text(json.dumps(saved))
        for file in folder.iterdir():
            file.chmod(0o644)
        folder.chmod(0o755)
        folder.replace(path)
    return f"{len(saved)} of {len(names)} model architectures are inspected, in {path}"


def compile_bytecode(vllm: Installed) -> str:
    """Compile vLLM and the packages that it may import, and return a line for the log."""
    with _scratch_beside(record_path(vllm.package, vllm.env)) as scratch:
        done = _run(vllm, COMPILE, scratch, "could not be compiled", vllm.package)
    if not done["modules"]:
        raise PrepareError(
            f"no bytecode can be written in {vllm.package}; run prepare as that folder's owner"
        )
    return f"{counted(done['modules'], 'module')} have bytecode, {human(done['bytes'])} in all"


@contextlib.contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a temporary folder next to the path. Any OSError becomes a PrepareError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            yield Path(scratch)
    except OSError as failure:
        fix = (
            "run prepare as a user who can write there, or set PREFLIGHT_RECORDS to another folder"
        )
        raise PrepareError(f"{path} cannot be written: {failure.strerror}; {fix}") from None


def _run(vllm: Installed, script: Path, scratch: Path, failure_text: str, *args: str) -> Any:
    """Run a script with vLLM's interpreter, and return the JSON that it writes.

    Apart from bytecode, the script leaves files only in `scratch`. `failure_text` follows "vLLM" in
    the error if it fails.
    """
    out = scratch / "answer.json"
    private = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME", "VLLM_CACHE_ROOT"), str(scratch))
    # torch looks up the user's name, which fails for a UID that has none unless USER is set.
    env = {"USER": "vllm", **vllm.env, **OFFLINE, **private}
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
        raise PrepareError(f"vLLM {failure_text} in {STEP_SECONDS} s") from None
    except OSError as failure:
        raise PrepareError(f"{vllm.python} cannot be run: {failure.strerror}") from None
    if done.returncode or not out.exists():
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise PrepareError(f"vLLM {failure_text}: {last or f'status {done.returncode}'}")
    return json.loads(out.read_bytes())
