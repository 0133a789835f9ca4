"""Feed damaged input to the readers and the argument parsers, from a seed.

python scripts/fuzz.py [--seconds 180] [--seed 0] [TARGET ...]

A case fails on any exception but the reader's own, on a second of CPU time, or on a large
allocation, which the address-space limit turns into a MemoryError.
"""

import argparse
import contextlib
import io
import itertools
import random
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from entrypoint.commands.check.outcome import check_paths
from entrypoint.commands.check.output.formats import FORMATS
from entrypoint.commands.check.planning import Context
from entrypoint.core.errors import UsageError
from entrypoint.core.finding import Finding, Refusal
from entrypoint.engines.llama.install.facts import NEWEST_KNOWN, LlamaServer
from entrypoint.engines.machine_source import Described
from entrypoint.engines.recognition import read_invocation
from entrypoint.engines.vllm.install import fatbin
from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.install.flags import ever_known
from entrypoint.machine.facts import Cpu, Gpu, Machine, Memory
from entrypoint.model.facts import Unsized
from entrypoint.model.gguf import description
from entrypoint.model.gguf import header as gguf_header
from entrypoint.model.hf import safetensors_header
from entrypoint.preflight import make_plan, read_request
from entrypoint.util.documents import DocumentError
from entrypoint.util.units import GIB, MIB
from lab.gpu_logs import shapes
from lab.layer_kinds import KINDS
from lab.models import sparse_gguf
from lab.sparse_checkpoint import make_checkpoint

ROOT = Path(__file__).parents[1]
CASE_SECONDS, SPARE_ADDRESS_SPACE = 1, 512 * MIB
EDGES = (0, 1, 255, 4097, 2**20, 2**31 - 1, 2**32 - 1, 2**40, 2**63, 2**64 - 1)
VALUES = (
    "",
    " ",
    "0",
    "-1",
    "1",
    "3",
    "8k",
    "1Gi",
    "0.5",
    "1e400",
    "nan",
    "9" * 30,
    "auto",
    "true",
    "'",
    '"a',
    "{",
    '{"a": 1}',
    "[" * 2000,
    "$(X)",
    "-",
    "--",
    "=",
    "\n",
    "²",
    "٣",
    "\udcff",
    "q8_0",
    "fp8",
    "half",
    "1,2",
    "4096",
    "1000000000",
    "none",
    "ray",
    "a b --port 1",
)

Case = Callable[[random.Random], None]


def damaged(sample: bytes, pick: random.Random) -> bytes:
    data = bytearray(sample)
    for _ in range(pick.choice((1, 1, 2, 8))):
        # Most of a file's structure lies near its start or its end.
        near = pick.randrange(min(len(data), pick.choice((64, 1024, 8192, len(data)))))
        at = pick.choice((near, len(data) - 1 - near))
        edge = struct.pack("<Q", pick.choice(EDGES))[: pick.choice((1, 4, 8))]
        new = pick.choice(
            (edge, edge, pick.randbytes(1), pick.choice(VALUES).encode(errors="ignore"))
        )
        data[at : at + pick.choice((len(new), len(new), 0))] = new
    return bytes(data[: pick.randrange(len(data))] if pick.random() < 0.1 else data)


def gguf(_: Path) -> Case:
    samples = []
    for path in map(sparse_gguf, KINDS):
        with path.open("rb") as file:
            samples.append((file.read(MIB).rstrip(b"\0") + bytes(8), path.stat().st_size))

    def case(pick: random.Random) -> None:
        sample, size = pick.choice(samples)
        with contextlib.suppress(Refusal, Unsized):
            header = gguf_header.read_header(io.BytesIO(damaged(sample, pick)), size, "m")
            description.describe(header, "m")

    return case


def safetensors(folder: Path) -> Case:
    make_checkpoint({}, folder, GIB, shards=1)
    (path,) = folder.glob("*.safetensors")
    with path.open("rb") as file:
        sample, size = file.read(8192).rstrip(b"\0"), path.stat().st_size

    def case(pick: random.Random) -> None:
        data = damaged(sample, pick)
        with contextlib.suppress(Refusal):
            safetensors_header.read_tensors(io.BytesIO(data), pick.choice((size, len(data))), "m")

    return case


def fatbins(folder: Path) -> Case:
    (folder / "k.cu").write_text("__global__ void k(int *x) { *x = 1; }")
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    subprocess.run([nvcc, "-c", "-arch=sm_90", "k.cu"], cwd=folder, check=True)
    sample = (folder / "k.o").read_bytes()

    def case(pick: random.Random) -> None:
        with tempfile.TemporaryFile(buffering=0) as file, contextlib.suppress(fatbin.FatbinError):
            file.write(damaged(sample, pick))
            fatbin.read_kernels(file)

    return case


def _raise_failures(findings: tuple[Finding, ...], given: object) -> None:
    for finding in findings:
        if finding.code == "rule.failed":
            raise RuntimeError(f"{finding.message} for {given!r:.600}")


def _arguments(named: list[str], flags: list[str]) -> Case:
    weighty = [flag for flag in flags if any(w in flag for w in ("size", "max-", "cache", "gpu"))]

    def case(pick: random.Random) -> None:
        words = list(named)
        for _ in range(pick.randrange(5)):
            flag, value = pick.choice(pick.choice((flags, weighty))), pick.choice(VALUES)
            forms = ([flag, value], [flag, value], [flag], [f"{flag}={value}"], [f"{flag} {value}"])
            words += pick.choice((*forms, [f"{flag}.a.b", value], [flag[:-2], value], [value]))
        device, version = (
            pick.choice(("cpu", "cuda")),
            pick.choice(("0.4.1", "0.9.1", "0.32.0", None)),
        )
        machine = Machine(
            cpu=Cpu(8, 2),
            memory=Memory(8 * GIB, shm=64 * MIB),
            gpus=(Gpu("L4", "8.9", 22 * GIB),) * 2,
            installs={
                "vllm": Vllm(version=version, device=device),
                "llama_server": LlamaServer(device=device),
            },
        )
        request = read_request(
            read_invocation(words), {"HF_HUB_OFFLINE": "1", "LLAMA_OFFLINE": "1"}
        )
        _raise_failures(make_plan(request, Described(machine)).findings, (words, device, version))

    return case


def vllm_arguments(folder: Path) -> Case:
    make_checkpoint(shapes()["google/gemma-3-4b-it"]["config"], folder, 2 * GIB)
    return _arguments(["vllm", "serve", str(folder)], list(ever_known()))


def llama_arguments(_: Path) -> Case:
    synopses = NEWEST_KNOWN.read_text().splitlines()[1:]
    flags = [flag for line in synopses for flag in line.partition("|")[0].split()]
    return _arguments(["llama-server", "-m", str(sparse_gguf("gemma2"))], flags)


def manifests(folder: Path) -> Case:
    paths = [*ROOT.glob("deploy/**/*.yaml"), *ROOT.glob("tests/cases/**/*.yaml")]
    samples = [path.read_text().split(" ") for path in sorted(paths)]
    odd = [*VALUES[:20], "[]", "{}", "null", "[1]", "{a: b}", "[[a]]", "[{a: b}]"]

    def case(pick: random.Random) -> None:
        words = list(pick.choice(samples))
        for at in pick.sample([n for n, word in enumerate(words) if word], pick.randint(1, 2)):
            words[at] = pick.choice(odd) + "\n" * words[at].endswith("\n")
        (folder / "m.yaml").write_text(" ".join(words))
        with contextlib.suppress(UsageError, DocumentError):
            outcome = check_paths([str(folder / "m.yaml")], Context())
            for written in FORMATS.values():
                written(outcome, False)
            for result in outcome.results:
                _raise_failures(result.plan.findings, result.plan.argv)

    return case


TARGETS = {
    t.__name__: t for t in (gguf, safetensors, fatbins, vllm_arguments, llama_arguments, manifests)
}


class Hung(BaseException):
    """A case ran too long. This is not an Exception, which the launcher would make a warning."""


def _hung(*_: object) -> None:
    raise Hung(f"more than {CASE_SECONDS} s")


def fuzz(name: str, seed: int, seconds: float) -> int:
    with tempfile.TemporaryDirectory() as folder:
        case, end, failures = TARGETS[name](Path(folder)), time.monotonic() + seconds, 0
        usual = resource.getrlimit(resource.RLIMIT_AS)
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_ADDRESS_SPACE, usual[1]))
        for number in itertools.count(seed):
            signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
            try:
                case(random.Random(number))
            except (Exception, Hung) as failure:
                failures += 1
                print(f"{name} --seed {number}: {failure!r:.900}")
            signal.setitimer(signal.ITIMER_PROF, 0)
            if time.monotonic() > end:
                break
        resource.setrlimit(resource.RLIMIT_AS, usual)
    print(f"{name}: {number - seed + 1:,} cases in {seconds:g} s, {failures} failed", flush=True)
    return failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180, help="for each target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    options = parser.parse_args()
    signal.signal(signal.SIGPROF, _hung)
    sys.exit(
        bool(sum(fuzz(name, options.seed, options.seconds) for name in options.targets or TARGETS))
    )


if __name__ == "__main__":
    main()
