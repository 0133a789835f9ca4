"""Everything that depends on vLLM's version. What the installed engine shows comes first.

Boundaries were read from the official wheels. `since` is the first version read that has a
thing, and `until` the first that no longer does. flags.txt holds the flags that no rule needs
dated more exactly.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from entrypoint.machine.facts import Vllm
from entrypoint.machine.vllm_install import TRAITS
from entrypoint.rules.draft import AnyDraft
from entrypoint.units import parse_version

NEWEST = (0, 35, 0)
OLDEST = (0, 4, 1)

Span = tuple[str | None, str | None]  # since, until

HISTORY: dict[str, Span] = {
    # Flags
    "--task": ("0.6.4", "0.13.0"),
    "--runner": ("0.10.2", None),
    "--convert": ("0.10.2", None),
    "--device": (None, "0.10.2"),
    "--swap-space": (None, "0.18.1"),
    "--disable-frontend-multiprocessing": ("0.6.4", "0.19.1"),
    "--log-level": ("0.32.0", None),
    "--disable-log-requests": (None, "0.17.0"),
    "--enable-log-requests": ("0.10.2", None),
    "--guided-decoding-backend": (None, "0.12.0"),
    "--structured-outputs-config": ("0.11.0", None),
    "--rope-scaling": ("0.6.4", "0.11.2"),
    "--rope-theta": ("0.6.4", "0.11.2"),
    "--kv-cache-memory-bytes": ("0.10.2", None),
    "--attention-backend": ("0.13.0", None),
    # Variables
    "VLLM_USE_IPEX": (None, "0.0.0"),  # widely advised, and never read
    "VLLM_USE_V1": ("0.6.4", "0.11.2"),
    "VLLM_ATTENTION_BACKEND": (None, "0.15.0"),
    "VLLM_LOGGING_LEVEL": ("0.6.4", None),
    "VLLM_USE_V2_MODEL_RUNNER": (None, "0.35.0"),
    "VLLM_MARLIN_INPUT_DTYPE": (None, "0.35.0"),
    # Starting
    "serve-command": ("0.6.4", None),
    "last-model-wins": ("0.9.1", None),
    "switch-twins": ("0.10.2", None),
    "strict-switches": ("0.9.1", None),  # before, --enable-chunked-prefill took true or false
    "size-suffixes": ("0.9.1", None),
    "task-embed": ("0.9.1", None),  # before, it was spelt `embedding`
    "bare-tensor-names": ("0.6.5", None),
    "prefers-consolidated": ("0.11.2", None),
    "gguf": ("0.6.4", "0.24.0"),
    "yarn-multiplies": (None, "0.32.0"),
    "float16-denylist": ("0.9.1", None),
    "checks-shm": ("0.27.1", None),
    # KV cache
    "v1": ("0.8.0", None),  # chunked prefill by default
    "hybrid-manager": ("0.9.1", None),
    "two-batches-in-flight": ("0.14.1", None),
    "auto-length": ("0.14.1", None),
    "null-block": ("0.32.0", None),
    "state-per-sequence-check": ("0.19.0", None),
    # CPU backend
    "cpu-auto-bind": ("0.9.1", None),
    "cpu-nobind": ("0.11.2", None),  # before, it was spelt `all`
    "cpu-bind-needs-privilege": (None, "0.7.0"),
    "cpu-v1-needs-ipex": ("0.9.1", "0.9.2"),
    "cpu-v1": ("0.9.2", None),
    "cpu-avx2-image": ("0.27.1", None),
    "cpu-kv-half-of-host": ("0.13.0", "0.20.2"),
    "cpu-kv-bytes": ("0.20.2", None),
    "cpu-kv-zero": ("0.27.1", None),
    "cpu-sees-cgroup": ("0.24.0", None),
    "cpu-worker-process": ("0.27.1", None),
    "target-device-forces-cpu": ("0.32.0", None),
    # GPU backend
    "cuda-13": ("0.20.2", None),
    "gpu-uuids": ("0.24.0", None),
    "bfloat16-fallback": ("0.9.1", None),
    "free-memory-check": ("0.9.1", None),
    "fraction-0.92": ("0.20.2", None),
    "graphs-in-budget": ("0.21.0", None),
    "extensible-kv": ("0.34.0", None),
    "own-thread-count": ("0.32.0", None),
    "sorting-sampler": (None, "0.17.0"),
    "flashinfer-sampler-if-installed": ("0.9.1", "0.11.2"),
    "flashinfer-sampler": ("0.21.0", None),
    "flashinfer-checks-toolchain": ("0.35.0", None),
    "flashinfer-from-ampere": ("0.27.1", None),
    "triton-attn-name": ("0.11.0", None),  # before, TRITON_ATTN_VLLM_V1
    "marlin-fp8": ("0.6.4", None),
    "marlin-on-turing": (
        "0.12.0",
        None,
    ),  # by 0.27.1; the earliest that it can be, so as not to refuse
}
MADE_IN_A_LOOP = ("--guided-decoding-backend",)  # so a scan of the source misses it


@dataclass(frozen=True)
class KnownFlag:
    kind: str
    absent_through: tuple[int, ...] | None
    absent_from: tuple[int, ...] | None


@cache
def known_flags() -> dict[str, KnownFlag]:
    lines = Path(__file__).with_name("flags.txt").read_text().splitlines()[1:]
    return {
        name: KnownFlag(kind, parse_version(before), parse_version(after))
        for name, kind, before, after in map(str.split, lines)
    }


@dataclass(frozen=True)
class Release:
    install: Vllm

    @property
    def version(self) -> tuple[int, ...]:
        parsed = parse_version(self.install.version or "")
        # A build from a clone without tags calls itself 0.1.dev.
        return min(parsed, NEWEST) if parsed and parsed >= (0, 2, 0) else NEWEST

    def __str__(self) -> str:
        return f"vLLM {self.install.version}" if self.install.version else "this vLLM"

    def has(self, name: str) -> bool:
        """A flag, a variable or a behaviour."""
        install = self.install
        if name.startswith("--") and install.flags and name not in MADE_IN_A_LOOP:
            return name in install.flags
        if name.startswith("VLLM_") and install.variables:
            return name in install.variables
        if name in TRAITS and install.traits is not None:
            return name in install.traits
        if name.startswith("--") and name not in HISTORY:
            known = known_flags().get(name)
            return known is not None and (known.absent_through or ()) < self.version < (
                known.absent_from or (2**31,)
            )
        since, until = (parse_version(bound or "") for bound in HISTORY[name])
        return (since or ()) <= self.version and (until is None or self.version < until)


def release_of(draft: AnyDraft) -> Release:
    return Release(draft.machine.vllm or Vllm())
