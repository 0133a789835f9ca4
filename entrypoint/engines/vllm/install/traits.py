"""List the behaviours, other than flags, that differ between vLLM's releases.

Each trait has one meaning. The versions come from a search of the official wheel of every release
in flags.txt.
"""

from typing import NamedTuple

# A span holds the last release that was seen without a change, and the first seen with it.
ReleaseSpan = tuple[str, str]


class Sign(NamedTuple):
    """A sign is text in vLLM's source that proves a trait.

    A missing sign proves nothing, because files move between releases.
    """

    name: str  # Machine files list the sign under this name.
    file: str  # This is a glob pattern, relative to vLLM's folder.
    text: str


class Trait(NamedTuple):
    """A trait is a behaviour that only some releases have."""

    meaning: str  # This completes the sentence "vLLM ...".
    came: ReleaseSpan | None = None  # None means that the oldest release has the trait.
    went: ReleaseSpan | None = None  # None means that the newest release still has the trait.
    sign: Sign | None = None
    variable: str | None = None  # If this is set, the trait is that vLLM reads this variable.


def _reads(
    variable: str, came: ReleaseSpan | None = None, went: ReleaseSpan | None = None
) -> Trait:
    return Trait(f"reads {variable}", came, went, variable=variable)


# Variables
# This variable is widely advised, but no release reads it.
USE_IPEX = _reads("VLLM_USE_IPEX", went=("0", "0"))
USE_V1 = _reads("VLLM_USE_V1", ("0.6.3", "0.6.4"), ("0.11.0", "0.11.1"))
USE_V2_RUNNER = _reads("VLLM_USE_V2_MODEL_RUNNER", ("0.11.2", "0.12.0"), ("0.33.0", "0.34.0"))
MARLIN_INPUT_DTYPE = _reads("VLLM_MARLIN_INPUT_DTYPE", ("0.11.2", "0.12.0"), ("0.33.0", "0.34.0"))
BACKEND_VARIABLE = _reads("VLLM_ATTENTION_BACKEND", went=("0.14.1", "0.15.0"))
ALL2ALL_VARIABLE = _reads("VLLM_ALL2ALL_BACKEND", ("0.8.5", "0.9.0"), ("0.15.1", "0.16.0"))
LOGGING_VARIABLE = _reads("VLLM_LOGGING_LEVEL", ("0.4.2", "0.4.3"))
MODEL_REDIRECTS = _reads("VLLM_MODEL_REDIRECT_PATH", ("0.8.2", "0.8.3"))
MEDIA_CACHE_VARIABLE = _reads("VLLM_MM_INPUT_CACHE_GIB", ("0.7.3", "0.8.0"), ("0.12.0", "0.13.0"))

# Starting
SERVE_COMMAND = Trait("has the `vllm serve` command", ("0.5.1", "0.5.2"))
OPENAI_MODULE = Trait(
    "runs as the module vllm.entrypoints.openai.api_server",
    went=("0.36.0", "0.37.0"),  # That module announces this in 0.36.
    sign=Sign("openai-module", "entrypoints/openai/api_server.py", "__main__"),
)
ENTRY_MODULE = Trait(
    "runs as the module vllm.entrypoints.launchers.api_server.entry",
    ("0.28.0", "0.29.0"),
    sign=Sign("entry-module", "entrypoints/launchers/api_server/entry.py", "__main__"),
)
LAST_MODEL_WINS = Trait("prefers --model to the positional model", ("0.9.0.1", "0.9.1"))
CONFIG_FALSE = Trait("obeys a `false` in its config file", ("0.27.1", "0.28.0"))
BARE_TENSOR_NAMES = Trait("loads tensor names that lack `model.`", ("0.6.4", "0.6.5"))
PREFERS_CONSOLIDATED = Trait("prefers Mistral's consolidated weights", ("0.11.2", "0.12.0"))
PREFERS_PARAMS = Trait("prefers Mistral's params.json to config.json", ("0.11.2", "0.12.0"))
PARAMS_WITH_ANY_WEIGHTS = Trait(
    "prefers params.json with no consolidated weights", ("0.11.2", "0.12.0"), ("0.15.1", "0.16.0")
)
CHECKS_INDEX = Trait("needs every file that the weights' index names", ("0.25.1", "0.26.0"))
KEEPS_BITSANDBYTES_WHOLE = Trait(
    "rejects tensor parallelism for bitsandbytes weights", ("0.6.1", "0.6.2"), ("0.27.1", "0.28.0")
)
TABLES_ON_HOST = Trait("keeps n-gram tables in host memory", ("0.29.0", "0.30.0"))
ADAPTS_QWEN4 = Trait("reads qwen4_moe configs with any transformers", ("0.35.0", "0.36.0"))
GGUF = Trait("reads GGUF", ("0.5.4", "0.5.5"), ("0.23.0", "0.24.0"))
YARN_MULTIPLIES = Trait("multiplies the length by YaRN's factor", went=("0.29.0", "0.30.0"))
PROPORTIONAL_MULTIPLIES = Trait(
    "multiplies the length by a proportional RoPE's factor", went=("0.35.0", "0.36.0")
)
SENTENCE_LIMIT = Trait("enforces sentence-transformers' length", ("0.7.3", "0.8.0"))
FLOAT16_DENYLIST = Trait("refuses float16 for some models", ("0.9.0.1", "0.9.1"))
FLOAT16_DENIES_GEMMA3_TEXT = Trait("refuses float16 for text-only Gemma 3", ("0.11.0", "0.11.1"))
RAY_FALLBACK = Trait("falls back to Ray when it lacks GPUs", went=("0.11.0", "0.11.1"))
CHECKS_SHM = Trait(
    "checks the free space in /dev/shm",
    ("0.26.0", "0.27.0"),
    sign=Sign("checks-shm", "distributed/device_communicators/shm_broadcast.py", "disk_usage"),
)
OWN_TEMPLATES = Trait("looks for a chat template in its own package", ("0.12.0", "0.13.0"))
LOADS_ADAPTERS_AT_START = Trait("loads --lora-modules before it serves", ("0.6.6", "0.7.0"))
NEEDS_A_FRACTION = Trait("rejects a --gpu-memory-utilization of zero", ("0.11.0", "0.11.1"))
TAKES_PAIRS = Trait("takes key=value for a JSON flag", went=("0.9.2", "0.10.0"))
JSON_TAKES_SIZES = Trait("takes sizes such as 20G in a config flag's JSON", ("0.19.1", "0.20.0"))
TOOLS_NEED_PARSER = Trait(
    "needs a parser for automatic tool choice",
    ("0.6.2", "0.6.3"),
    sign=Sign("tools-need-parser", "entrypoints/*/cli_args.py", "and not args.tool_call_parser:"),
)
REASONING_NEEDS_PARSER = Trait(
    "needs a parser for --enable-reasoning", ("0.7.0", "0.7.1"), ("0.8.5", "0.9.0")
)
OUTPUTS_NEED_REQUESTS = Trait("logs outputs only if it logs requests", ("0.10.2", "0.11.0"))

# Scheduling and the KV cache
V1_BY_DEFAULT = Trait("runs its V1 engine by default", ("0.7.3", "0.8.0"))
V1_NEEDS_AMPERE = Trait(
    "rejects V1 below compute capability 8.0", ("0.7.3", "0.8.0"), ("0.10.1.1", "0.10.2")
)
V1_REJECTS_CPU = Trait("rejects V1 on CPU", ("0.8.2", "0.8.3"), ("0.9.0.1", "0.9.1"))
CHUNKS_LONG_CONTEXTS = Trait("chunks the prefill of contexts above 32k", ("0.5.2", "0.5.3"))
HYBRID_MANAGER = Trait("frees the cache outside a sliding window", ("0.9.0.1", "0.9.1"))
KEEPS_CHUNKS = Trait(
    "keeps all the cache of chunked attention", ("0.10.0", "0.10.1"), ("0.13.0", "0.14.0")
)
CONNECTORS_FREE_WINDOWS = Trait(
    "frees a window's cache if the connector allows it", ("0.22.1", "0.23.0")
)
HYBRIDS_NEED_MANAGER = Trait("needs its hybrid manager for recurrent layers", ("0.10.1", "0.11.0"))
CONNECTORS_REJECT_EXPANDABLE = Trait(
    "rejects a connector together with expandable segments", ("0.20.2", "0.21.0")
)
OVERLAP_NEEDS_ALL2ALL = Trait("limits --enable-dbo to some all2all backends", ("0.10.2", "0.11.0"))
OVERLAPS_ALL_REDUCE = Trait("has --enable-dbo for tensor parallelism alone", ("0.34.0", "0.35.0"))
TWO_BATCHES_IN_FLIGHT = Trait("schedules asynchronously by default", ("0.13.0", "0.14.0"))
NULL_BLOCK = Trait("holds one cache block back from its checks", ("0.28.0", "0.29.0"))
CACHES_STATES = Trait("caches recurrent state by default", ("0.27.1", "0.28.0"))
CHECKPOINTS_PREFILL = Trait("keeps a Mamba2 state from the prefill too", ("0.31.0", "0.32.0"))
CHECKPOINTS_DELTA = Trait("keeps a gated delta state from the prefill too", ("0.32.0", "0.33.0"))
CHECKPOINTS_OTHERS = Trait("keeps other recurrent states from the prefill", ("0.34.0", "0.35.0"))
WIDE_BLOCKS = Trait("uses blocks of 64 tokens on a GPU", ("0.33.0", "0.34.0"))
POOLS_BARE_DECODERS = Trait("runs MistralModel and its like as embedders", ("0.34.0", "0.35.0"))
PADS_EXPERTS = Trait("pads the slices of unquantised experts on Hopper", ("0.34.0", "0.35.0"))
STATE_PER_SEQUENCE = Trait("needs a block of state for each sequence", ("0.17.1", "0.18.0"))
CACHES_MEDIA = Trait("keeps 4 GiB of processed images and audio", ("0.7.3", "0.8.0"))
COMPILES_FOR_LOGPROBS = Trait("compiles a kernel for logprobs even when eager", ("0.9.2", "0.10.0"))
HUGE_BATCHES = Trait("batches 16,384 tokens on the largest GPUs", ("0.27.1", "0.28.0"))

# LoRA
CHECKS_RANK_PATTERN = Trait("checks an adapter's `rank_pattern`", ("0.31.0", "0.32.0"))
RANKS_TO_256 = Trait("takes LoRA ranks of 128 and 256", ("0.5.4", "0.5.5"))
RANKS_TO_512 = Trait("takes LoRA ranks of 320 and 512", ("0.7.3", "0.8.0"))
RANK_OF_ONE = Trait("takes a LoRA rank of 1", ("0.11.0", "0.11.1"))
ADAPTS_EXPERTS = Trait("has LoRA slots for routed experts", ("0.11.0", "0.11.1"))
ADAPTS_EMBEDDINGS = Trait("has LoRA slots for embeddings by default", went=("0.34.0", "0.35.0"))
TOWERS_TURN_LORA_ON = Trait("turns LoRA on for --enable-tower-connector-lora", ("0.35.0", "0.36.0"))
ADAPTS_BIGCODE_QKV = Trait("has its own GPTBigCode, with QKV slots", went=("0.24.0", "0.25.0"))
ADAPTS_PHI3_QKV = Trait("has its own Phi-3, with QKV slots", went=("0.34.0", "0.35.0"))
FUSES_GEMMA_GATES = Trait("has one slot for both inputs of a Gemma 4 expert", ("0.34.0", "0.35.0"))

# The CPU backend
CPU_AUTO_BIND = Trait("binds its threads by default", ("0.9.0.1", "0.9.1"))
CPU_NOBIND = Trait("turns binding off with `nobind` instead of `all`", ("0.11.0", "0.11.1"))
CPU_WIDE_BLOCKS = Trait("uses blocks of 128 tokens on any CPU", ("0.11.0", "0.11.1"))
CPU_WIDE_BLOCKS_WITH_IPEX = Trait("uses blocks of 128 tokens with IPEX", ("0.8.2", "0.8.3"))
CPU_BIND_NEEDS_PRIVILEGE = Trait("needs a privileged container to bind", went=("0.6.6", "0.7.0"))
CPU_V1_NEEDS_IPEX = Trait("needs IPEX for V1 on CPU", ("0.9.0.1", "0.9.1"), ("0.9.1", "0.9.2"))
CPU_V1 = Trait("runs its V1 engine on any CPU", ("0.9.1", "0.9.2"))
CPU_HYBRID_MANAGER = Trait("frees the cache outside a window on CPU", ("0.19.1", "0.20.0"))
CPU_AVX2_IMAGE = Trait("has an image that runs without AVX-512", ("0.16.0", "0.17.0"))
CPU_EAGER_PIPELINE_DIES = Trait("cannot run eager pipeline stages on CPU", ("0.19.1", "0.32.0"))
CPU_HEAVY_PROCESSES = Trait("holds 900 MiB before any model on CPU", ("0.9.1", "0.32.0"))
CPU_KV_HALF_OF_HOST = Trait(
    "takes half of the host's memory for its KV cache", ("0.12.0", "0.13.0"), ("0.19.1", "0.20.0")
)
CPU_KV_FLAGS = Trait(
    "sizes its KV cache on CPU by the same flags as on a GPU",
    ("0.19.1", "0.20.0"),
    sign=Sign("cpu-kv-bytes", "v1/worker/cpu_worker.py", "kv_cache_memory_bytes"),
)
CPU_KV_ZERO = Trait(
    "takes a KV size of zero together with a block count",
    ("0.19.1", "0.27.1"),
    sign=Sign("cpu-kv-zero", "v1/worker/cpu_worker.py", "explicit_kv_cache_size is not None"),
)
CPU_SEES_CGROUP = Trait(
    "reads the container's memory limit",
    ("0.23.0", "0.24.0"),
    sign=Sign("cpu-sees-cgroup", "utils/cpu_resource_utils.py", "cgroup"),
)
CPU_WORKER_PROCESS = Trait(
    "runs a CPU worker in a process of its own",
    ("0.22.1", "0.23.0"),
    sign=Sign("cpu-worker-process", "platforms/cpu.py", "VLLM_ENABLE_V1_MULTIPROCESSING"),
)
TARGET_DEVICE_FORCES_CPU = Trait("obeys VLLM_TARGET_DEVICE=cpu", ("0.27.1", "0.28.0"))

# The GPU backend
CUDA_13 = Trait("is built for CUDA 13 by default", ("0.19.1", "0.20.0"))
NUMBERS_GPUS = Trait("accepts only numbers as GPU ids", ("0.5.1", "0.5.2"), ("0.23.0", "0.24.0"))
BFLOAT16_FALLBACK = Trait("falls back from bfloat16 by itself", ("0.9.0.1", "0.9.1"))
HALVES_TO_BFLOAT16 = Trait("runs a float32 checkpoint in bfloat16", ("0.9.0.1", "0.9.1"))
FREE_MEMORY_CHECK = Trait("needs its fraction of the GPU to be free", ("0.9.0.1", "0.9.1"))
UNIFIED_MEMORY = Trait("counts page cache as free on unified memory", ("0.11.0", "0.11.1"))
FRACTION_92 = Trait("takes 0.92 of a GPU, not 0.9", ("0.19.1", "0.20.0"))
GRAPHS_IN_BUDGET = Trait("counts CUDA graphs within its fraction", ("0.19.1", "0.20.0"))
PROFILES_GRAPHS = Trait("captures trial graphs while it profiles", ("0.17.1", "0.18.0"))
ROCM_GRAPHS_IN_BUDGET = Trait("counts graphs within its fraction on ROCm", ("0.25.1", "0.26.0"))
V2_RUNS_DENSE = Trait("runs dense models on its V2 model runner", ("0.24.0", "0.25.0"))
V2_RUNS_ALL = Trait("runs all models on its V2 runner, which counts graphs", ("0.28.0", "0.29.0"))
COMPILES_AHEAD = Trait("compiles ahead of time, with torch 2.10", ("0.16.0", "0.17.0"))
EXTENSIBLE_KV = Trait("sizes its KV cache after warm-up", ("0.33.0", "0.34.0"))
OWN_THREAD_COUNT = Trait("sizes its threads by the CPU quota", ("0.27.1", "0.28.0"))
SORTING_SAMPLER = Trait("samples by sorting", went=("0.16.0", "0.17.0"))
FLASHINFER_SAMPLER_IF_INSTALLED = Trait(
    "samples with FlashInfer where that is installed", ("0.7.3", "0.8.0"), ("0.11.0", "0.11.1")
)
FLASHINFER_SAMPLER = Trait("samples with FlashInfer by default", ("0.20.2", "0.21.0"))
FLASHINFER_ATTENTION = Trait("may choose FlashInfer for attention", ("0.9.0.1", "0.10.2"))
FLASHINFER_FUSIONS = Trait("fuses with FlashInfer by default", ("0.16.0", "0.17.0"))
FLASHINFER_FROM_AMPERE = Trait("avoids FlashInfer on Turing GPUs", ("0.23.0", "0.24.0"))
TRITON_PLAIN_NAME = Trait("calls Triton's backend TRITON_ATTN", ("0.10.2", "0.11.0"))
FP8_ON_ADA = Trait("runs FP8 weights on compute capability 8.9", ("0.4.1", "0.4.2"))
FP8_ON_AMPERE = Trait("runs FP8 weights on compute capability 8.0", ("0.5.0", "0.5.1"))
MARLIN_ON_TURING = Trait("runs Marlin and FP8 on compute capability 7.5", ("0.13.0", "0.14.0"))

# In vLLM's issue 7514, from the time of 0.5.4, the server bound its port after the engine started.
BINDS_FIRST = Trait("binds the server's port before its internal ones", ("0.5.4", "0.7.0"))
# For these two, only the later release of the span was read, in v1/kv_offload/cpu.
OFFLOADS_TO_SHM = Trait("offloads its KV cache to /dev/shm", ("0.11.0", "0.27.1"))
CHECKS_OFFLOAD = Trait("checks /dev/shm before it offloads", ("0.27.1", "0.32.0"))

SIGNS = tuple(
    trait.sign for trait in list(globals().values()) if isinstance(trait, Trait) and trait.sign
)
