import pytest

from entrypoint.engines.vllm.gpu.kernels import FAMILY, NONE, OWN, PTX, coverage
from support.models import model
from support.planning import gpu, gpu_node, plan

NO_JIT = {"version": "0.6.16", "jit_cache": False, "toolchain": False}
SAMPLER = "VLLM_USE_FLASHINFER_SAMPLER"


def test_a_cuda_build_without_a_gpu_names_every_way_out():
    said = plan(gpu_node(), model()).refusal("gpu.none")
    assert all(way in said for way in ("--gpus", "nvidia.com/gpu", "vllm-openai-cpu"))


def test_gpus_that_nvml_cannot_show_do_not_stop_the_start():
    assert not plan(gpu_node() | {"gpus": "unknown"}, model()).refused


def test_a_variable_that_hides_every_gpu_is_named():
    planned = plan(gpu_node(gpu()), model(), CUDA_VISIBLE_DEVICES=3)
    assert "CUDA_VISIBLE_DEVICES=3" in planned.refusal("gpu.none")


@pytest.mark.parametrize("device", ["rocm", "xpu"])
def test_other_builds_get_the_general_rules_and_start(device):
    planned = plan(gpu_node(device=device), model("qwen-72b"), "--disable-log-requests")
    assert (planned.refused, planned.argv[3:], planned.memory) == (False, (), None)
    assert "not sized" in planned.said("engine")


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
    assert "torch has" in planned(kernels=["sm_120"], torch_kernels=["sm_90"]).refusal(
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
        ("590.48", "0.36.0", "13.9"),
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


def test_uuids_become_indices_only_where_vllm_cannot_read_them():
    def visible(version):
        node = gpu_node(gpu(uuid="GPU-aa"), gpu(uuid="GPU-bb"), version=version)
        return plan(node, model(), CUDA_VISIBLE_DEVICES="GPU-bb").env_set.get(
            "CUDA_VISIBLE_DEVICES"
        )

    assert (visible("0.11.2"), visible("0.27.1")) == ("1", None)


def test_a_mig_slice_is_renamed_only_where_it_is_alone():
    def planned(*uuids):
        node = gpu_node(*(gpu(uuid=uuid, mig=True) for uuid in uuids), version="0.20.1")
        return plan(node, model(), CUDA_VISIBLE_DEVICES="MIG-a")

    assert planned("MIG-a").env_set["CUDA_VISIBLE_DEVICES"] == "0"
    assert "gpu.mig" in planned("MIG-a").codes("warning")
    assert planned("MIG-a", "MIG-b").refusal("gpu.uuid")


def test_mixed_cards_warn_and_do_not_refuse():
    planned = plan(gpu_node(gpu("8Gi"), gpu("80Gi", "9.0")), model("llama-8b"), "-tp", 1)
    assert {"gpu.mixed", "memory.weights"} <= set(planned.codes("warning"))


@pytest.mark.parametrize(
    ("name", "version", "capability", "flags", "dtype"),
    [
        ("smol", "0.4.1", "7.5", [], "float16"),
        ("smol", "0.27.1", "7.5", [], None),
        ("smol", "0.27.1", "7.5", ["--dtype", "bfloat16"], "float16"),
        ("gemma-4b", "0.27.1", "7.5", [], "float32"),
        ("gemma-4b", "0.27.1", "8.9", ["--dtype", "half"], "bfloat16"),
    ],
)
def test_dtype_follows_the_capability(name, version, capability, flags, dtype):
    node = gpu_node(gpu(capability=capability), version=version)
    assert plan(node, model(name), *flags).value("--dtype") == dtype


def test_quantisation_is_checked_against_the_capability():
    assert plan(gpu_node(gpu(capability="7.0")), model("qwen-awq")).refusal("gpu.quantization")
    gptq = plan(gpu_node(gpu(capability="7.0")), model(), "-q", "gptq")
    assert "gpu.quantization" in gptq.codes("warning")


def test_a_jit_that_would_fail_is_steered_round():
    node = gpu_node(gpu(), flashinfer=NO_JIT)
    plain, fp8 = plan(node, model()), plan(node, model(), "--kv-cache-dtype", "fp8")
    assert (plain.env_set[SAMPLER], plain.value("--attention-backend")) == ("0", None)
    assert fp8.value("--attention-backend") == "TRITON_ATTN"
    old = plan(
        gpu_node(gpu(), version="0.11.2", flashinfer=NO_JIT), model(), "--kv-cache-dtype", "fp8"
    )
    assert old.env_set["VLLM_ATTENTION_BACKEND"] == "TRITON_ATTN"


def test_the_users_backend_stands_even_where_its_jit_would_fail():
    flags = ("--attention-backend", "FLASHINFER")
    planned = plan(gpu_node(gpu(), flashinfer=NO_JIT), model(), *flags, **{SAMPLER: 1})
    assert (planned.argv[3:], SAMPLER in planned.env_set) == (flags, False)
    assert planned.codes("warning") == ["flashinfer.no-jit"] * 2


def test_flashinfers_packages_are_checked():
    packages = {"version": "0.6.16", "cubin_version": "0.6.13", "cubin_writable": False}
    planned = plan(gpu_node(gpu("80Gi"), flashinfer=packages), model("moe-fp8"))
    assert {"flashinfer.versions", "flashinfer.read-only"} <= set(planned.codes("warning"))


def test_a_broken_toolchain_warns():
    node = gpu_node(gpu()) | {"cuda": {"home_exists": False}, "compilers": {"c": False}}
    assert plan(node, model(), CUDA_HOME=":/cuda").codes("warning") == ["gpu.toolchain"] * 2


def test_a_cpu_that_hides_avx_warns():
    node = gpu_node(gpu()) | {"cpu": {"flags": ["sse2"]}}
    assert "hypervisor" in plan(node, model()).said("cpu.instructions")


@pytest.mark.parametrize(
    ("version", "flags", "threads"),
    [
        ("0.27.1", ["-tp", 2], "3"),
        ("0.27.1", ["-dp", 2, "--api-server-count", 4], "2"),
        ("0.27.1", ["-dp", 2, "-pp", 2], "1"),
        ("0.32.0", ["-tp", 2], None),
    ],
)
def test_threads_are_shared_among_workers_until_vllm_does_it_itself(version, flags, threads):
    planned = plan(gpu_node(*[gpu()] * 4, version=version), model("llama-8b"), *flags)
    assert planned.env_set.get("OMP_NUM_THREADS") == threads
    assert "threads.sized" in planned.codes()
