"""The pods, and the best start that we found by hand for each."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from lab.llama import llama_prefix
from lab.models import CHAT, checkpoint, real_gguf, sparse_gguf
from lab.pod import GIB, MIB, Pod
from lab.server import LAUNCHER, engine_env
from lab.vllm import vllm_env, vllm_prefix

VARIANTS = ("bare", "tuned", "launched")
TCMALLOC = next(Path("/usr/lib").glob("*/libtcmalloc_minimal.so.4"), "")
TWO_PROCESSES = (
    f"VLLM_ENABLE_V1_MULTIPROCESSING=0 VLLM_CPU_OMP_THREADS_BIND=nobind LD_PRELOAD={TCMALLOC}"
)
HAS_BFLOAT16 = "bf16" in Path("/proc/cpuinfo").read_text()


@dataclass(frozen=True)
class Trial:
    engine: str
    model: str  # SmolLM2, or a sparse shape
    pod: Pod
    tuned: str  # variables and flags
    prompts: int  # distinct, of 300 tokens, four at a time

    def __str__(self) -> str:
        limits = f"{self.pod.cpus:g} CPU, {self.pod.memory / GIB:g} GiB"
        return f"{self.engine}, {self.model}, {limits}"

    @property
    def files(self) -> list[Path]:
        """The model, and the engine."""
        if self.engine == "vllm":
            return [checkpoint(CHAT), vllm_prefix()]
        model = real_gguf(CHAT) if self.model == "SmolLM2" else sparse_gguf(self.model)
        return [model, llama_prefix() / "lib"]

    def start(self, variant: str) -> tuple[list[str], dict[str, str]]:
        is_vllm = self.engine == "vllm"
        argv = ["vllm", "serve"] if is_vllm else ["llama-server", "-m"]
        argv = [*([LAUNCHER] if variant == "launched" else []), *argv, str(self.files[0])]
        env = vllm_env() if is_vllm else engine_env(llama_prefix())
        words = shlex.split(self.tuned) if variant == "tuned" else []
        env |= dict(word.split("=") for word in words if "=" in word)
        return argv + [word for word in words if "=" not in word], env


def _llama(model: str, cpus: float, mib: int, flags: str, prompts: int) -> Trial:
    tuned = f"-t {max(1, int(cpus))} {flags}"
    return Trial("llama-server", model, Pod(mib * MIB, cpus), tuned, prompts)


def _vllm(cpus: float, gib: int, blocks: int) -> Trial:
    dtype = "bfloat16" if HAS_BFLOAT16 or gib < 3 else "float32"
    tuned = (
        f"{TWO_PROCESSES} OMP_NUM_THREADS={max(1, int(cpus))} --enforce-eager --dtype {dtype} "
        f"--max-num-seqs 4 --kv-cache-memory-bytes 0 --num-gpu-blocks-override {blocks}"
    )
    return Trial("vllm", "SmolLM2", Pod(gib * GIB, cpus), tuned, 4)


TRIALS = (
    _llama("SmolLM2", 0.5, 512, "-c 4096 -np 1 -cram 0", 4),
    _llama("SmolLM2", 1, 448, "-c 2048 -np 1 -cram 0", 8),
    _llama("SmolLM2", 1, 2048, "-cram 1024", 4),
    _llama("SmolLM2", 2, 384, "-c 2048 -np 1 -cram 0", 8),
    _llama("SmolLM2", 2, 4096, "-cram 2048", 4),
    _llama("qwen3-0.6b", 2, 1536, "-c 8192 -np 1 -cram 0", 1),
    _llama("gemma-3-1b", 2, 1536, "-c 32768 -np 1 -cram 0 -ctxcp 4", 1),
    _llama("llama-3.2-1b", 2, 2048, "-c 16384 -np 1 -cram 0", 1),
    _llama("llama-3.2-1b", 1.5, 8192, "-cram 0", 1),
    _vllm(1, 2, 65),
    _vllm(2, 4, 129),
    _vllm(1, 8, 129),
)
