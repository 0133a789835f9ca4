"""Test AMD's GPUs, which are sized as on CUDA but refused for size only by the weights."""

from entrypoint.util.units import GIB
from support.models import model
from support.planning import gpu_node, plan


def amd(total, count=1, free=None, device="rocm", **more):
    card = {"name": "AMD Radeon", "gfx": "gfx1100", "total": total, "free": free}
    return gpu_node(*[card] * count, driver=None, device=device, **more)


def test_a_start_is_sized_and_gets_its_threads():
    planned = plan(amd("24Gi"), model("llama-8b"))
    assert 14.9 * GIB < planned.memory.weights < 15.1 * GIB
    assert planned.value("--max-model-len") == "auto"
    assert planned.env_set == {"OMP_NUM_THREADS": "7"}
    assert planned.codes("warning", "error") == []
    assert "gfx1100" in planned.said("gpu")


def test_weights_that_cannot_fit_are_refused_or_spread():
    assert plan(amd("12Gi"), model("llama-8b")).refusal("memory.weights")
    assert plan(amd("12Gi", 2), model("llama-8b")).value("--tensor-parallel-size") == "2"


def test_a_context_a_fraction_or_a_split_that_does_not_fit_only_warns():
    for flags, code in (
        (("--max-model-len", 131072), "memory.kv-cache"),
        (("--gpu-memory-utilization", 0.99, "--max-model-len", 4096), "memory.fraction"),
        (("-tp", 2, "--max-model-len", 4096), "gpu.too-few"),
    ):
        planned = plan(amd("24Gi", free="23Gi"), model("llama-8b"), *flags)
        assert (planned.refused, planned.codes("warning")) == (False, [code])


def test_several_workers_need_shared_memory():
    assert plan(amd("24Gi", 2, shm="64Mi"), model("llama-8b"), "-tp", 2).refusal("shm.small")


def test_the_visibility_variables_are_followed():
    node = amd("12Gi", 2)
    assert plan(node, model("llama-8b"), ROCR_VISIBLE_DEVICES=1).refusal("memory.weights")
    assert "HIP_VISIBLE_DEVICES=5" in plan(node, model(), HIP_VISIBLE_DEVICES=5).said("gpu.none")
    both = plan(node, model(), HIP_VISIBLE_DEVICES=0, CUDA_VISIBLE_DEVICES=1)
    assert both.codes("warning") == ["gpu.visibility"]


def test_a_cuda_build_cannot_use_them():
    assert "ROCm image" in plan(amd("24Gi", device="cuda"), model()).refusal("gpu.none")
