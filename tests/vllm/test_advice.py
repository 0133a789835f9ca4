"""Following a finding's typed fix removes the finding."""

import pytest

from entrypoint.core.edits import DropFlag, SetEnv, SetField, SetFlag, UnsetEnv
from entrypoint.rules.platform_fixes import quantity
from entrypoint.util.units import GIB, MIB
from support.models import model, write
from support.planning import gpu, gpu_node, plan, vllm_pod

L4 = gpu_node(gpu())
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
        ("memory.kv-cache", L4, "llama-8b", "--max-model-len 131072", {}),
        (
            "memory.kv-cache",
            gpu_node(gpu(), version="0.11.2"),
            "llama-8b",
            "--max-model-len 131072",
            {},
        ),
        ("memory.fraction", gpu_node(gpu(free="9Gi")), "smol", "--gpu-memory-utilization 0.9", {}),
        ("memory.fraction", vllm_pod(), "smol", "--gpu-memory-utilization 0.9", {}),
        ("context.beyond-model", L4, "smol", "--max-model-len 9000", {}),
        ("context.minimum", L4, "smol", "", {"PREFLIGHT_MIN_CONTEXT": 9000}),
        ("context.sized", vllm_pod("20Gi"), "llama-8b", "--kv-transfer-config {}", {}),
        ("parallel.invalid", gpu_node(gpu(), gpu()), "smol", "--tensor-parallel-size 2", {}),
        ("args.invalid", L4, "smol", "--gpu-memory-utilization 90", {}),
        ("args.invalid", L4, "smol", "--max-num-seqs 0", {}),
        ("args.conflict", L4, "smol", "--max-num-batched-tokens 8 --max-num-seqs 16", {}),
        ("threads.too-many", vllm_pod(), "smol", "", {"OMP_NUM_THREADS": 4}),
        ("env.number", vllm_pod(), "smol", "", {"VLLM_CPU_KVCACHE_SPACE": "lots"}),
        ("env.removed", L4, "smol", "", {"VLLM_ATTENTION_BACKEND": "FLASH_ATTN"}),
        ("gpu.none", L4, "smol", "", {"CUDA_VISIBLE_DEVICES": 3}),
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


@pytest.mark.parametrize(
    ("size", "spelt"),
    [
        (1, "256Mi"),
        (257 * MIB, "512Mi"),
        (4 * GIB, "4Gi"),
        (4 * GIB + 1, "5Gi"),
        (GIB + 1, "1280Mi"),
    ],
)
def test_advice_is_in_round_quantities(size, spelt):
    assert quantity(size) == spelt


def test_a_fault_in_what_may_not_be_the_model_only_warns(tmp_path):
    (write(tmp_path) / "model-00002-of-00003.safetensors").write_text("")
    assert plan(L4, tmp_path).refusal("model.empty")
    assert plan(L4, "--new-flag", tmp_path).codes("warning", "error") == ["model.empty"]


@pytest.mark.parametrize(("version", "task"), [("0.6.4", "embedding"), ("0.8.5", "embed")])
def test_a_model_files_usecase_becomes_this_versions_task(version, task, tmp_path):
    (tmp_path / "m.yaml").write_text("usecase: embed")
    planned = plan(gpu_node(gpu(), version=version), model(), PREFLIGHT_CONFIG=tmp_path / "m.yaml")
    assert planned.value("--task") == task
