"""Define starts that crash the real engines, each with the finding code for its cause.

`python -m lab.crashes FOLDER [PATTERN]` runs the starts whose names match PATTERN, and saves their
logs in FOLDER.
"""

import contextlib
import re
import shlex
import socket
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lab.home import home, locked
from lab.llama import CURRENT, OLDEST, PREVIOUS, llama_prefix
from lab.models import CHAT, checkpoint, sparse_gguf
from lab.pod import GIB, MIB, Pod
from lab.server import engine_env, free_port, is_healthy, running
from lab.vllm import vllm_env

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)
SMALL = "--enforce-eager --max-model-len 512 --kv-cache-memory-bytes 100000000"
# Each function takes a file's bytes, and returns them with the named damage.
GGUF_FAULTS = {
    "whole": lambda data: data,
    "cut": lambda data: data[: len(data) // 2],
    "pointer": lambda data: LFS_POINTER,
    "newer": lambda data: data.replace(b"qwen2", b"qwen9"),
    "renamed": lambda data: data.replace(b"blk.3.ffn_up.", b"blk.3.ffn_in."),
    "keyless": lambda data: data.replace(b"qwen2.block_count", b"qwen2.block_total"),
    "tokenizer": lambda data: data.replace(b"\5\0\0\0\0\0\0\0llama", b"\5\0\0\0\0\0\0\0llamb"),
}
CHECKPOINT_FAULTS = {
    "whole": {},
    "cut": {"model.safetensors": lambda data: data[:MIB]},
    "newer": {"config.json": lambda data: re.sub(rb'(?i)"llama', rb"\g<0>9", data)},
}


@dataclass(frozen=True)
class Crash:
    engine: str
    name: str
    code: str
    flags: str = ""
    model: str = "whole"  # a fault from the tables above, or a path that is absent
    env: Mapping[str, str] = field(default_factory=dict)
    pod: Pod | None = None
    version: int | None = None  # llama-server's build number

    def __str__(self) -> str:
        return "-".join(str(part) for part in (self.engine, self.version, self.name) if part)

    def arguments(self, folder: Path) -> list[str]:
        """Write the model into `folder`, and return the engine's command."""
        if self.engine == "llama":
            start = ["llama-server", "-m", _gguf(self.model, folder)]
        else:
            start = ["vllm", "serve", _checkpoint(self.model, folder), *SMALL.split()]
        return [*start, *shlex.split(self.flags)]

    def environment(self) -> dict[str, str]:
        if self.engine == "llama":
            return engine_env(llama_prefix(self.version), **self.env)
        return vllm_env(**self.env)


def _gguf(fault: str, folder: Path) -> str:
    if fault not in GGUF_FAULTS:
        return fault
    (folder / "model.gguf").write_bytes(GGUF_FAULTS[fault](sparse_gguf("qwen2").read_bytes()))
    return str(folder / "model.gguf")


def _checkpoint(fault: str, folder: Path) -> str:
    edits = CHECKPOINT_FAULTS[fault]
    for file in checkpoint(CHAT).glob("[!.]*"):
        if file.name in edits:
            (folder / file.name).write_bytes(edits[file.name](file.read_bytes()))
        else:
            (folder / file.name).symlink_to(file)
    return str(folder)


def _llama(version: int) -> list[Crash]:
    starts = [
        ("absent", "model-missing", {"model": "/models/absent.gguf"}),
        ("cut", "model-truncated", {"model": "cut"}),
        ("pointer", "gguf-magic", {"model": "pointer"}),
        ("newer", "architecture", {"model": "newer"}),
        ("keyless", "gguf-key", {"model": "keyless"}),
        ("tokenizer", "gguf-tokenizer", {"model": "tokenizer"}),
        ("port", "port-taken", {}),
        ("flag", "flag-unknown", {"flags": "--max-model-len 8192"}),
        ("value", "flag-value", {"flags": "--cache-type-k fp8"}),
        ("variable", "variable-value", {"env": {"LLAMA_ARG_CTX_SIZE": "lots"}}),
        ("device", "device-unknown", {"flags": "--device CUDA0"}),
        ("template", "flag-file", {"flags": "--chat-template-file /etc/absent.jinja"}),
    ]
    if version != OLDEST:  # The oldest build cannot load the small model's tensors.
        lora = "adapter" if version == CURRENT else "model-missing"
        starts += [
            ("renamed", "tensor-missing", {"model": "renamed"}),
            ("lora", lora, {"flags": "--lora /models/absent-lora.gguf"}),
            ("projector", "model-missing", {"flags": "--mmproj /models/absent-mmproj.gguf"}),
            ("context", "host-allocation", {"flags": "-c 100000000 --fit off"}),
            ("flash", "v-cache", {"flags": "-ctv q8_0 -fa off"}),
        ]
    return [
        Crash("llama", name, f"crash.{code}", version=version, **how) for name, code, how in starts
    ]


def _vllm(name: str, code: str, flags: str = "", **how: object) -> Crash:
    return Crash("vllm", name, f"crash.{code}", flags, **how)


ROOMY = Pod(6 * GIB, shm=GIB)
CRASHES = (
    *_llama(CURRENT),
    *_llama(PREVIOUS),
    *_llama(OLDEST),
    _vllm("flag", "flag-unknown", "--disable-log-requests"),
    _vllm("kv", "kv-cache", "--max-model-len 8192", pod=ROOMY),
    _vllm("shm", "shm", pod=Pod(6 * GIB)),
    _vllm("cut", "model-truncated", model="cut", pod=ROOMY),
    _vllm("newer", "architecture", model="newer"),
    _vllm("context", "context-beyond-model", "--max-model-len 32768"),
    _vllm("link", "service-link", env={"VLLM_PORT": "tcp://127.0.0.1:8000"}),
    _vllm("port", "port-taken"),
    _vllm("value", "flag-value", "--limit-mm-per-prompt image=4"),
    _vllm("heads", "parallel-heads", "--tensor-parallel-size 2"),
    _vllm("parser", "parser-unknown", "--enable-auto-tool-choice --tool-call-parser hermez"),
    _vllm("no-parser", "flag-needs", "--enable-auto-tool-choice"),
    _vllm("template", "flag-file", "--chat-template /etc/absent.jinja"),
    _vllm("quantization", "quantization", "--quantization awq"),
)


@contextlib.contextmanager
def port_for(crash: Crash) -> Iterator[int]:
    """Yield a free port, or an occupied one for the crash that needs its port to be taken."""
    if crash.name != "port":
        yield free_port()
        return
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield holder.getsockname()[1]


def make(crash: Crash, *, launcher: str | Path | None = None) -> tuple[int, str]:
    """Run a crashing start, and return its exit status and its log.

    Local paths in the log are replaced with a container's. The caller must hold the engine lock.
    """
    with tempfile.TemporaryDirectory() as scratch, port_for(crash) as port:
        Path(scratch).chmod(0o755)
        argv = [*crash.arguments(Path(scratch)), "--host", "127.0.0.1", "--port", str(port)]
        env = crash.environment()
        if launcher:
            argv, env = [launcher, *argv], env | {"PREFLIGHT_SKIP": "all", "PREFLIGHT_WATCH": "1"}
        deadline = 60 if crash.engine == "llama" else 180
        with running(argv, env, port, crash.pod, deadline) as server:
            while server.process.poll() is None:
                if crash.name != "port" and is_healthy(port):
                    raise RuntimeError(f"{crash} serves")
                time.sleep(0.05)
            return server.process.returncode, _portable(server.log.replace(scratch, "/mnt/models"))


def _portable(log: str) -> str:
    log = re.sub(rf"{re.escape(str(home()))}/[\w.-]+", "/opt/venv", log)
    return log.replace(sys.base_prefix, "/usr")


def trimmed(log: str) -> str:
    """Remove outer traceback frames, routes, lists and the ends of long lines from a log."""
    log = re.sub(r'(?m)^.*  File ".*\n(?:(?!.*File ").*    .*\n)*(?=.*  File ")', "", log)
    log = re.sub(r"(?m)^(?:.*(?:Route: /|print_info: |: - kv |\^\^\^)| {20}).*\n", "", log)
    return re.sub(r"(?m)^(?:(.*(?:INFO|WARNING) .{160})|(.{600})).+", r"\1\2", log)


if __name__ == "__main__":
    folder, pattern = Path(sys.argv[1]), "".join(sys.argv[2:])
    with locked("engine"):
        for each in CRASHES:
            if re.search(pattern, str(each)):
                status, log = make(each)
                (folder / f"{each}.log").write_text(trimmed(log))
                print(each, status, flush=True)
