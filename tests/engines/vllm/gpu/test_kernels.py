"""Test whether a build's kernels run on these GPUs under this driver."""

import pytest

from entrypoint.engines.vllm.gpu.kernels import FAMILY, NONE, OWN, PTX, coverage
from support.models import model
from support.planning import gpu, gpu_node, plan
from support.vllm_releases import NEXT_VERSION


@pytest.mark.parametrize(
    ("target", "sm", "kind"),
    [
        ("sm_89", 89, OWN),
        ("sm_80", 89, FAMILY),
        ("sm_100", 103, FAMILY),
        ("sm_120f", 121, FAMILY),
        ("sm_120a", 121, NONE),
        ("sm_90", 120, NONE),
        ("sm_86", 80, NONE),
        ("sm_86", 87, NONE),
        ("compute_90", 120, PTX),
        ("compute_90a", 100, NONE),
    ],
)
def test_coverage(target, sm, kind):
    assert coverage([target], sm)[0] == kind


def test_no_kernel_refuses_and_ptx_warns():
    def planned(**kernels):
        return plan(gpu_node(gpu(capability="12.0"), **kernels), model())

    assert "sm_120" in planned(kernels=["sm_90"]).refusal("gpu.kernels")
    assert "torch was built for" in planned(kernels=["sm_120"], torch_kernels=["sm_90"]).refusal(
        "gpu.kernels"
    )
    assert planned(kernels=["sm_90", "compute_90"]).codes("warning", "error") == ["gpu.kernels"]


def test_a_driver_of_an_older_major_cuda_is_refused():
    node = gpu_node(gpu(), driver="575.57.08")
    assert "VLLM_ENABLE_CUDA_COMPATIBILITY=1" in plan(node, model()).refusal("gpu.driver")
    assert not plan(node, model(), VLLM_ENABLE_CUDA_COMPATIBILITY=1).refused
    consumer = gpu_node(gpu(name="NVIDIA GeForce RTX 4090"), driver="575.57.08")
    assert plan(consumer, model(), VLLM_ENABLE_CUDA_COMPATIBILITY=1).refusal("gpu.driver")


@pytest.mark.parametrize(
    ("driver", "version", "cuda"),
    [
        ("550.54.14", "0.13.0", "12.8"),
        ("580.65.06", "0.35.0", "13.2"),
        ("590.48", NEXT_VERSION, "13.9"),
    ],
)
def test_a_minor_gap_in_cuda_is_only_a_note(driver, version, cuda):
    planned = plan(gpu_node(gpu(), driver=driver, version=version, cuda=cuda), model())
    assert planned.codes("warning", "error") == []
    assert "image built for" not in planned.said("gpu.driver")


@pytest.mark.parametrize(
    ("name", "compat"), [("NVIDIA L4", "575.57"), ("GeForce RTX 4090", "590.1")]
)
def test_a_compatibility_library_that_would_fail_is_taken_off_the_path(name, compat):
    node = gpu_node(gpu(name=name)) | {"cuda": {"compat": compat, "compat_folder": "/compat"}}
    assert plan(node, model(), LD_LIBRARY_PATH="/compat:/lib").env_set["LD_LIBRARY_PATH"] == "/lib"


def test_a_broken_toolchain_warns():
    node = gpu_node(gpu()) | {"cuda": {"home_exists": False}, "compilers": {"c": False}}
    assert plan(node, model(), CUDA_HOME=":/cuda").codes("warning") == ["gpu.toolchain"] * 2
