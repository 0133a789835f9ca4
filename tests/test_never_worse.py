"""Nothing that the launcher changes may bring a refusal, on any generated start."""

from hypothesis import given, settings
from hypothesis import strategies as st

from entrypoint.engines.machine_source import Described
from entrypoint.engines.recognition import ENGINES, read_invocation
from entrypoint.planning.runner import run_steps
from entrypoint.preflight import read_request
from lab.models import sparse_gguf
from support.models import model
from support.planning import AVX2, BF16, gpu, gpu_node, llama_pod, machine_of, plan, vllm_pod
from support.vllm_releases import NEWEST_VERSION, NEXT_VERSION

VERSIONS = ["0.9.1", "0.16.0", "0.26.0", "0.27.1", "0.31.0", "0.32.0", NEWEST_VERSION, NEXT_VERSION]
VLLM_MODELS = ["smol", "llama-8b", "qwen-awq", "gemma-9b", "gemma-4b", "hybrid-9b", "deepseek"]
# The engines' parsers take each of these as it stands, so none needs a repair.
VLLM_FLAGS = [
    "--max-model-len|4096",
    "--max-model-len|24576",
    "--max-num-seqs|4",
    "--max-num-batched-tokens|128",
    "--gpu-memory-utilization|0.6",
    "--num-gpu-blocks-override|300",
    "--no-enable-chunked-prefill",
    "--enforce-eager",
    "--enable-lora",
    "--kv-cache-dtype|fp8",
    "--tensor-parallel-size|2",
    "--config=/absent.yaml",
    "--config=/etc/passwd",
    '--allowed-origins|"*"',
    '--allowed-methods|"GET"',
    '--allowed-local-media-path|"/absent"',
]
LLAMA_FLAGS = ["-c|128k", "-c|4096", "-np|3", "-ub|64k", "-ctk|q8_0", "--no-mmap", "--embeddings"]


def some(flags):
    return st.lists(st.sampled_from(flags), max_size=3, unique=True).map(
        lambda chosen: [word for flag in chosen for word in flag.split("|")]
    )


@st.composite
def gpu_starts(draw):
    mib = draw(st.integers(6000, 26000))
    cards = [gpu(f"{mib}Mi", free=f"{int(mib * draw(st.sampled_from([0.99, 0.6])))}Mi")]
    machine = gpu_node(
        *cards * draw(st.sampled_from([1, 2, 2, 4])),
        version=draw(st.sampled_from(VERSIONS)),
        shm=draw(st.sampled_from(["64Mi", "64Mi", "8Gi"])),
        memory=draw(st.sampled_from(["6Gi", "64Gi"])),
    )
    return machine, [model(draw(st.sampled_from(VLLM_MODELS))), *draw(some(VLLM_FLAGS))]


@st.composite
def cpu_starts(draw):
    machine = vllm_pod(
        f"{draw(st.integers(1000, 24000))}Mi",
        version=draw(st.sampled_from(VERSIONS)),
        flags=draw(st.sampled_from([AVX2, BF16])),
        shm=draw(st.sampled_from(["64Mi", "1Gi"])),
    )
    return machine, [model(draw(st.sampled_from(VLLM_MODELS[:4]))), *draw(some(VLLM_FLAGS))]


@st.composite
def llama_starts(draw):
    machine = llama_pod(f"{draw(st.integers(200, 6000))}Mi")
    shape = draw(st.sampled_from(["qwen3-0.6b", "gemma-3-1b", "jamba"]))
    return machine, ["-m", sparse_gguf(shape), *draw(some(LLAMA_FLAGS))]


def is_refused_unchanged(machine, args):
    """Run every rule on the start as it was typed, and apply none of their changes."""
    engine = ENGINES["vllm" if "vllm" in machine else "llama-server"]
    described, _ = Described(machine_of(machine)).machine({engine.name: engine.name})
    request = read_request(read_invocation([str(arg) for arg in args]), {})
    draft = engine.planner().begin(request, described, engine.usual_command)
    _, findings = run_steps(draft, engine.planner().steps(draft), lambda each: bool(each.changes))
    return any(finding.level == "error" for finding in findings)


@settings(max_examples=200)
@given(st.one_of(gpu_starts(), gpu_starts(), cpu_starts(), llama_starts()))
def test_a_start_that_is_not_refused_as_asked_is_not_refused_after_our_changes(start):
    machine, args = start
    assert not plan(machine, *args).refused or is_refused_unchanged(machine, args)
