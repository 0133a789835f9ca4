import pytest

from entrypoint.util.units import GIB, MIB
from lab.sparse_checkpoint import write_checkpoint
from support.cases import EMBEDDING_FLAGS, small_cpu_pod
from support.models import SMOL, model, write
from support.planning import AVX2, BF16, plan, vllm_pod

BIND, SPACE = "VLLM_CPU_OMP_THREADS_BIND", "VLLM_CPU_KVCACHE_SPACE"
MULTIPROCESSING = "VLLM_ENABLE_V1_MULTIPROCESSING"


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


@pytest.mark.parametrize(
    ("name", "memory", "flags", "dtype"),
    [
        ("smol", "4Gi", "", "float32"),
        ("smol", "2Gi", "", None),
        ("hybrid-9b", "200Gi", "", None),
        ("qwen-awq", "200Gi", "", None),
        ("smol", "4Gi", "--dtype bfloat16", "bfloat16"),
        (
            "smol",
            "4Gi",
            "--dtype half --max-model-len 8192 --kv-cache-memory-bytes 200M",
            "bfloat16",
        ),
    ],
)
def test_float32_is_chosen_only_where_it_costs_nothing(name, memory, flags, dtype):
    assert plan(vllm_pod(memory, flags=AVX2), model(name), *flags.split()).value("--dtype") == dtype


@pytest.mark.parametrize("flags", ["-O3", "--no-enforce-eager", "-cc.mode=3", "-pp 2"])
def test_eager_is_not_added_to_a_choice_of_the_users_or_to_a_pipeline(flags):
    assert "--enforce-eager" not in plan(vllm_pod("8Gi", shm="1Gi"), model(), *flags.split()).argv


def test_a_large_pod_compiles_if_it_can():
    pod = vllm_pod("64Gi", cpus=16)
    assert "--enforce-eager" not in plan(pod, model()).argv
    assert "--enforce-eager" in plan(pod | {"compilers": {"cxx": False}}, model()).argv


def test_an_eager_pipeline_warns():
    planned = plan(vllm_pod("8Gi", shm="1Gi"), model(), "-pp", 2, "--enforce-eager")
    assert "compile.pipeline" in planned.codes("warning")


@pytest.mark.parametrize(
    ("binding", "cpu", "version", "kept"),
    [
        ("0-3", {"visible": 4, "affinity": "0-3"}, "0.32.0", True),
        ("8-15", {"visible": 4, "affinity": "0-3"}, "0.32.0", False),
        ("0-3", {"visible": 64, "limit": 4}, "0.32.0", False),
        ("all", {"visible": 4}, "0.32.0", False),
        ("0-3", {"visible": 4}, "0.6.4", False),
    ],
)
def test_a_binding_is_kept_only_where_it_works(binding, cpu, version, kept):
    planned = plan(vllm_pod(version=version, shm="1Gi", cpu=cpu), model(), **{BIND: binding})
    assert (BIND not in planned.env_set) == kept
    assert not (kept and MULTIPROCESSING in planned.env_set)


@pytest.mark.parametrize(("cpus", "threads"), [(0.5, "1"), (1.9, "1"), (4, "4"), (7.65, "6")])
def test_threads_follow_the_quota(cpus, threads):
    assert plan(vllm_pod(cpus=cpus), model()).env_set["OMP_NUM_THREADS"] == threads


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        ("--gpu-memory-utilization 0.4", {}),
        ("--kv-cache-memory 300M", {}),
        ("--num-gpu-blocks-override 80", {}),
        ("", {SPACE: 1}),
    ],
)
def test_one_way_of_sizing_the_cache_sets_them_all(flags, env):
    planned = plan(vllm_pod("8Gi"), model(), *flags.split(), **env)
    assert "kv.sized" not in planned.codes()
    assert not planned.refused


def test_blocks_are_counted_at_the_users_block_size():
    planned = plan(vllm_pod("2Gi"), model(), "--block-size", 32, "--max-model-len", 4096)
    assert int(planned.value("--num-gpu-blocks-override")) > 4096 // 32


@pytest.mark.parametrize("version", ["0.6.4", "0.9.1", "0.16.0", "0.21.0", "0.32.0", "0.35.0"])
def test_every_version_gets_a_cache_that_follows_the_limit_and_not_the_host(version):
    pod = vllm_pod(version=version) | {"memory": {"limit": "4Gi", "total": "692Gi"}}
    planned = plan(pod, model())
    assert 180 * MIB < planned.memory.kv_cache < 2.2 * GIB
    assert (SPACE in planned.env_set) == (version in ("0.6.4", "0.9.1", "0.16.0"))


def test_a_shortened_context_says_what_the_full_one_needs():
    planned = plan(vllm_pod("24Gi"), model("llama-8b"))
    assert 8192 < int(planned.value("--max-model-len")) < 131072
    assert "131,072 tokens would need 16.02 GiB" in planned.said("context.sized")


@pytest.mark.parametrize(
    ("memory", "flags", "env", "code"),
    [
        ("1Gi", "", {}, "memory.too-small"),
        ("4Gi", "", {SPACE: 8}, "memory.too-small"),
        ("4Gi", "--max-model-len 8192 --kv-cache-memory-bytes 10M", {}, "memory.kv-cache"),
        ("4Gi", "--gpu-memory-utilization 0.9", {}, "memory.fraction"),
        ("8Gi", "-pp 2", {}, "shm.small"),
    ],
)
def test_what_cannot_start_is_refused(memory, flags, env, code):
    assert "Fix: " in plan(vllm_pod(memory), model(), *flags.split(), **env).refusal(code)


def test_memory_that_is_unknown_or_zero_skips_sizing():
    for memory in ({}, {"total": 0}):
        planned = plan(vllm_pod() | {"memory": memory}, model("llama-8b"))
        assert not planned.refused
        assert "kv.sized" not in planned.codes()


def test_a_rank_larger_than_its_numa_node_warns():
    cpu = {"visible": 64, "numa_nodes": 4, "flags": BF16}
    host = vllm_pod(cpu=cpu) | {"memory": {"total": "256Gi"}}
    assert "memory.numa" in plan(host, model("qwen-72b")).codes("warning")


def test_an_encoder_has_no_cache(tmp_path):
    folder = write(tmp_path, model_type="bert", architectures=["BertModel"])
    planned = plan(vllm_pod(), folder, *EMBEDDING_FLAGS)
    assert (planned.memory.kv_cache, planned.value("--runner")) == (0, "pooling")
    assert "--device" not in planned.argv


@pytest.mark.parametrize(("version", "warns"), [("0.6.4.post1", True), ("0.32.0", False)])
def test_tensor_names_without_their_prefix_warn_where_they_do_not_load(version, warns, tmp_path):
    config = SMOL | {"model_type": "qwen2", "architectures": ["Qwen2Model"]}
    write_checkpoint(config, tmp_path, [("embed_tokens.weight", "BF16", 49152, 576)], 1)
    planned = plan(vllm_pod(version=version), tmp_path, *EMBEDDING_FLAGS)
    assert ("model.tensor-names" in planned.codes("warning")) == warns
    assert planned.memory.kv_cache > 0


def test_an_old_image_on_a_cpu_without_avx512_warns():
    assert "avx512f" in plan(vllm_pod(version="0.8.5", flags=AVX2), model()).said(
        "cpu.instructions"
    )


def test_thread_pools_that_follow_the_host_warn():
    pod = vllm_pod(cpu={"visible": 172, "limit": 6, "max_threads": 1024})
    planned = plan(pod, model(), "--structured-outputs-config.backend", "xgrammar")
    assert {"threads.capped", "threads.grammar-pool"} <= set(planned.codes("warning"))


def test_memory_high_bounds_the_plan_as_a_limit_does():
    def budget(**memory):
        return plan(vllm_pod() | {"memory": memory}, model()).memory.limit

    assert budget(limit="8Gi", high="3Gi") == budget(limit="3Gi") == 3 * 2**30
