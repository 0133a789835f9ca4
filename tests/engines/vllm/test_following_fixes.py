"""Test that following a finding's fix removes the finding."""

import pytest

from entrypoint.core.edits import DropFlag, SetEnv, SetField, SetFlag, UnsetEnv
from support.cards import L4_NODE
from support.models import model
from support.planning import gpu, gpu_node, plan, vllm_pod

MISMATCHED = gpu_node(gpu(), flashinfer={"version": "0.6.16", "cubin_version": "0.6.13"})


def followed(actions, flags, env):
    """Every flag here takes one value."""
    flags, env = dict(zip(flags[::2], flags[1::2], strict=True)), dict(env)
    for action in actions:
        match action:
            case SetFlag(name, value):
                flags[name] = value
            case DropFlag(name):
                del flags[name]
            case SetEnv(name, value):
                env[name] = value
            case UnsetEnv(name):
                del env[name]
    return [word for pair in flags.items() for word in pair], env


@pytest.mark.parametrize(
    ("code", "machine", "name", "flags", "env"),
    [
        ("memory.kv-cache", L4_NODE, "llama-8b", "--max-model-len 131072", {}),
        (
            "memory.kv-cache",
            gpu_node(gpu(), version="0.11.2"),
            "llama-8b",
            "--max-model-len 131072",
            {},
        ),
        ("memory.fraction", gpu_node(gpu(free="9Gi")), "smol", "--gpu-memory-utilization 0.9", {}),
        ("memory.fraction", vllm_pod(), "smol", "--gpu-memory-utilization 0.9", {}),
        ("context.beyond-model", L4_NODE, "smol", "--max-model-len 9000", {}),
        ("context.minimum", L4_NODE, "smol", "", {"PREFLIGHT_MIN_CONTEXT": 9000}),
        ("context.sized", vllm_pod("20Gi"), "llama-8b", "--kv-transfer-config {}", {}),
        ("parallel.invalid", gpu_node(gpu(), gpu()), "smol", "--tensor-parallel-size 2", {}),
        ("args.invalid", L4_NODE, "smol", "--gpu-memory-utilization 90", {}),
        ("args.invalid", L4_NODE, "smol", "--max-num-seqs 0", {}),
        ("args.conflict", L4_NODE, "smol", "--max-num-batched-tokens 8 --max-num-seqs 16", {}),
        ("threads.too-many", vllm_pod(), "smol", "", {"OMP_NUM_THREADS": 4}),
        ("env.number", vllm_pod(), "smol", "", {"VLLM_CPU_KVCACHE_SPACE": "lots"}),
        ("env.removed", L4_NODE, "smol", "", {"VLLM_ATTENTION_BACKEND": "FLASH_ATTN"}),
        ("gpu.none", L4_NODE, "smol", "", {"CUDA_VISIBLE_DEVICES": 3}),
        ("gpu.driver", gpu_node(gpu(), driver="575.57"), "smol", "", {}),
        ("flashinfer.versions", MISMATCHED, "smol", "--attention-backend FLASHINFER", {}),
        ("sequences.sized", gpu_node(gpu("24Gi")), "hybrid-9b", "--max-num-seqs 1024", {}),
    ],
)
def test_the_fix_removes_its_finding(code, machine, name, flags, env):
    before = plan(machine, model(name), *flags.split(), **env)
    serious = [f for f in before.findings if f.code == code and f.level in ("warning", "error")]
    flags, env = followed(serious[0].fix.actions, flags.split(), env)
    after = plan(machine, model(name), *flags, **env)
    assert code not in after.codes("warning", "error")
    assert not after.refused


def test_the_advised_memory_limit_is_enough():
    (refusal,) = (
        f for f in plan(vllm_pod("4Gi"), model("llama-8b")).findings if f.level == "error"
    )
    (field,) = refusal.fix.actions
    assert isinstance(field, SetField)
    advised = field.value.split()[-1].rstrip("}")
    assert plan(vllm_pod(advised), model("llama-8b")).codes("warning", "error") == []
