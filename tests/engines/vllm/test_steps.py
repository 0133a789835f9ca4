"""Test vLLM's steps as a whole, on known cases and on builds that are not sized."""

import re

import pytest

from entrypoint.util.units import GIB
from support.cases import small_cpu_pod
from support.logged_starts import L4_FLAGS, L4_ON_OPENSHIFT
from support.models import model
from support.option_names import BIND
from support.planning import AVX2, BF16, gpu, gpu_node, plan, vllm_pod
from support.vllm_arguments import as_asked


@pytest.mark.parametrize(("flags", "dtype"), [(AVX2, "float32"), (BF16, "bfloat16")])
@pytest.mark.parametrize(("version", "unbound"), [("0.9.1", "all"), ("0.32.0", "nobind")])
def test_a_manifest_written_from_mixed_advice_is_repaired(version, unbound, flags, dtype):
    args, env = small_cpu_pod(model())
    planned = plan(vllm_pod(version=version, flags=flags), *args, **env)
    assert (planned.value("--dtype"), planned.env_set[BIND]) == (dtype, unbound)
    assert planned.env_unset == ("VLLM_USE_IPEX",)
    assert ("--swap-space=0.5" in planned.argv) == (version == "0.9.1")
    assert ("--log-level=INFO" in planned.argv) == (version == "0.32.0")
    assert set(planned.codes("warning", "error")) <= {"cpu.instructions"}
    assert planned.memory.total < 4 * GIB


@pytest.mark.parametrize("device", ["rocm", "xpu"])
def test_other_builds_get_the_general_rules_and_start(device):
    planned = plan(gpu_node(device=device), model("qwen-72b"), "--disable-log-requests")
    assert (planned.refused, planned.argv[3:], planned.memory) == (False, (), None)
    assert "not sized" in planned.said("engine")


def test_an_l4_on_openshift_logs_its_facts_in_order():
    planned = plan(L4_ON_OPENSHIFT, "--model", model("gemma-9b"), *L4_FLAGS, HOME="/")
    log = "\n".join(planned.said(code) for code in dict.fromkeys(planned.codes()))
    facts = [
        "tcmalloc: /usr/lib64/libtcmalloc_minimal.so.4",
        "cpu_limit=8 world=1 (tp=1 pp=1 dp=1) api_servers=1 reserved=1",
        "OMP_NUM_THREADS=7 for each worker, 7 in total",
        "compute capability 8.9",
        "kernel coverage: sm_89 runs this build's kernels, compiled for sm_8",
        "flashinfer-jit-cache is absent",
        "install flashinfer-jit-cache==0.6.16",
        "--attention-backend TRITON_ATTN",
        "toolchain (nvcc, ninja, c++) is present",
        "/etc/passwd is read-only; HOME=/tmp/home-1000770000 USER=vllm",
    ]
    assert re.search(".*".join(map(re.escape, facts)), log, re.S), log
    assert list(planned.argv[3:]) == L4_FLAGS
    assert planned.memory.kv_cache / GIB == pytest.approx(8.45, abs=0.5)


def test_a_platform_plugin_is_left_to_find_its_device():
    node = gpu_node(platform_plugins=["new"])
    planned = as_asked(node, model("qwen-72b"), "-tp", 8)
    assert planned.codes("warning") == []
    as_asked(node, model(), "--dtype", "new", "--device", "npu")
    as_asked(gpu_node(gpu(), platform_plugins=["new"]), model("qwen-72b"), "-tp", 2)
