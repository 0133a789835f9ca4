import re
import shlex

import pytest

from entrypoint.engines.machine_source import Described
from entrypoint.engines.recognition import read_invocation
from entrypoint.engines.vllm.arguments import grammar
from entrypoint.engines.vllm.memory.kv_cache import cache_of
from entrypoint.engines.vllm.model.auxiliary_files import Loading
from entrypoint.engines.vllm.model.checkpoint import read_checkpoint
from entrypoint.model.files import Folder
from entrypoint.preflight import make_plan, read_request
from entrypoint.util.units import GIB
from lab.gpu_logs import startups
from support.cases import CASES
from support.models import model
from support.planning import gpu, gpu_node, machine_of, plan

L4 = (CASES / "l4-openshift.yaml").read_text()
L4_FLAGS = shlex.split(
    "--port 8080 --max-model-len 8192 --gpu-memory-utilization 0.9 --kv-cache-dtype fp8 "
    "--max-num-batched-tokens 2048 --max-num-seqs 8 --enable-prefix-caching "
    "--enable-chunked-prefill --async-scheduling"
)
H100 = gpu("79.18Gi", "9.0", name="NVIDIA H100")


def test_an_l4_on_openshift_logs_its_facts_in_order():
    planned = plan(L4, "--model", model("gemma-9b"), *L4_FLAGS, HOME="/")
    log = "\n".join(planned.said(code) for code in dict.fromkeys(planned.codes()))
    facts = [
        "tcmalloc: /usr/lib64/libtcmalloc_minimal.so.4",
        "cpu_limit=8 world=1 (tp=1 pp=1 dp=1) api_servers=1 reserved=1",
        "OMP_NUM_THREADS=7 for each worker, 7 in total",
        "compute capability 8.9",
        "kernel coverage: sm_89 is covered, by a cubin of its family",
        "flashinfer-jit-cache is absent",
        "install flashinfer-jit-cache==0.6.16",
        "--attention-backend TRITON_ATTN",
        "toolchain (nvcc, ninja, c++) is present",
        "/etc/passwd is read-only; HOME=/tmp/home-1000770000 USER=vllm",
    ]
    assert re.search(".*".join(map(re.escape, facts)), log, re.S), log
    assert list(planned.argv[3:]) == L4_FLAGS
    assert planned.memory.kv_cache / GIB == pytest.approx(8.45, abs=0.5)


def test_the_l4s_blocks_give_the_tokens_that_vllm_logged():
    draft = grammar.begin(read_request(read_invocation(L4_FLAGS), {}), machine_of(L4), ("serve",))
    cache = cache_of(draft, read_checkpoint(Folder(str(model("gemma-9b"))), Loading())[0], 2048)
    assert (cache.block_bytes, cache.tokens(6591, 8192)) == (1_376_256, 52_676)
    assert round(cache.concurrency(6591, 8192), 2) == 6.43


def test_an_old_vllm_gets_a_context_that_fits_and_the_arithmetic():
    planned = plan((CASES / "a10g.yaml").read_text(), model("mistral-7b"))
    assert planned.argv[:4] == ("python3", "-m", "vllm.entrypoints.openai.api_server", "--model")
    # 16,864 tokens fitted beside a profile run of 32,768, and a shorter run leaves more.
    assert 16_384 <= int(planned.value("--max-model-len")) <= 26_000
    assert re.search("weights 13.49 GiB - overhead .* KV cache .*131,072", planned.said("memory"))


def test_a_newer_vllm_measures_the_context_itself():
    assert plan(gpu_node(gpu()), model("llama-8b")).value("--max-model-len") == "auto"
    assert plan(gpu_node(H100), model("llama-8b")).value("--max-model-len") is None


def test_an_extensible_cache_is_left_alone():
    planned = plan(gpu_node(gpu("80Gi", "9.0", "79Gi"), version="0.35.0"), model("llama-8b"))
    assert planned.argv[3:] == ()
    assert planned.memory.kv_cache > 58 * GIB


@pytest.mark.parametrize(
    "row", [r for r in startups() if r.outcome == "served"], ids=lambda r: r.model
)
def test_no_start_that_served_is_refused(row, tmp_path):
    # Five logs lack the weights; their model is at most this large.
    folder = row.write_model(tmp_path, row.checkpoint_bytes or int(8.2 * GIB))
    request = read_request(read_invocation([str(folder), *row.args]), {})
    planned = make_plan(request, Described(row.machine))
    assert [f for f in planned.findings if f.level == "error" or f.code == "rule.failed"] == []
    assert planned.memory is not None


def test_weights_larger_than_the_gpu_are_refused_with_the_numbers():
    planned = plan(gpu_node(gpu()), model("qwen-72b"))
    assert "135.43 GiB" in planned.refusal("memory.weights")
    assert planned.memory.weights > planned.memory.limit


def test_a_context_that_cannot_fit_is_refused_and_one_that_may_is_not():
    def planned(length):
        return plan(gpu_node(gpu()), model("llama-8b"), "--max-model-len", length)

    assert "--max-model-len auto" in planned(131072).refusal("memory.kv-cache")
    assert planned(36864).codes("warning", "error") == ["memory.kv-cache"]
    assert not planned(36864).refused


@pytest.mark.parametrize(
    "flags",
    [
        "--cpu-offload-gb 10",
        "--quantization torchao",
        '--speculative-config {"method":"a_new_one"}',
    ],
)
def test_what_is_not_sized_is_never_refused(flags):
    planned = plan(gpu_node(gpu("12Gi")), model("llama-8b"), *flags.split())
    assert not planned.refused
    assert "no size is refused" in planned.said("memory.unsized")


def test_a_gpu_that_is_partly_taken_gets_a_fraction_of_what_is_free():
    node = gpu_node(gpu("80Gi", free="40Gi"))
    assert plan(node, model("llama-8b")).value("--gpu-memory-utilization") == "0.49"
    pinned = plan(node, model("llama-8b"), "--gpu-memory-utilization", 0.9)
    assert "--gpu-memory-utilization 0.49" in pinned.refusal("memory.fraction")


def test_unified_memory_is_one_pool_and_never_refuses():
    node = gpu_node(gpu(None, "12.1", unified=True))
    node["memory"] = {"total": "120Gi", "available": "70Gi"}
    planned = plan(node, model("llama-8b"))
    assert planned.value("--gpu-memory-utilization") == "0.51"
    assert planned.codes("warning") == []
    pinned = plan(node, model("llama-8b"), "--gpu-memory-utilization", 0.7)
    assert "memory.fraction" in pinned.codes("warning")


def test_a_hybrid_gets_no_more_sequences_than_it_has_state_for():
    planned = plan(gpu_node(gpu("24Gi")), model("hybrid-9b"))
    assert 1 <= int(planned.value("--max-num-seqs")) < 256
    pinned = plan(gpu_node(gpu("24Gi")), model("hybrid-9b"), "--max-num-seqs", 1024)
    assert "sequences.sized" in pinned.codes("warning")


@pytest.mark.parametrize(
    ("name", "count", "size", "split"),
    [
        ("llama-8b", 4, "80Gi", (None, None)),
        ("qwen-72b", 8, "80Gi", ("2", None)),
        ("qwen-72b", 8, "48Gi", ("4", None)),
        ("qwen-72b", 3, "64Gi", (None, "3")),
    ],
)
def test_on_a_bare_host_it_spreads_only_as_far_as_the_model_needs(name, count, size, split):
    planned = plan(gpu_node(*[gpu(size)] * count) | {"platform": "none"}, model(name))
    assert (
        tuple(planned.value(f"--{kind}-parallel-size") for kind in ("tensor", "pipeline")) == split
    )
    assert not planned.refused


def test_a_split_that_does_not_divide_the_heads_is_refused():
    planned = plan(gpu_node(H100, H100, H100), model("llama-8b"), "-tp", 3)
    assert "--pipeline-parallel-size 3" in planned.refusal("parallel.invalid")


def test_too_few_gpus_are_refused_unless_other_nodes_have_more():
    args = (gpu_node(H100), model("llama-8b"), "-tp", 2)
    assert "nvidia.com/gpu: 2" in plan(*args).refusal("gpu.too-few")
    assert not plan(*args, "--nnodes", 2).refused
    assert not plan(*args, "--distributed-executor-backend", "ray").refused


def test_ray_is_left_alone_but_for_a_word_on_its_address():
    planned = plan(gpu_node(gpu()), model("qwen-72b"), "-tp", 8, RAY_ADDRESS="head:6379")
    assert planned.argv[3:] == ("-tp", "8")
    assert planned.codes("warning", "error") == ["parallel.ray-address"]


def test_each_node_holds_only_its_share():
    flags = ("-tp", 2, "-pp", 4, "--nnodes", 4, "--node-rank", 1, "--headless")
    planned = plan(gpu_node(gpu(), gpu()), model("qwen-72b"), *flags)
    assert not planned.refused
    assert planned.memory.weights < 18 * GIB


@pytest.mark.parametrize(
    "flags", [("--nnodes", 2, "-pp", 2), ("--kv-transfer-config", '{"kv_connector":"Nixl"}')]
)
def test_pods_that_must_agree_get_warnings_instead_of_choices(flags):
    node = gpu_node(gpu("18Gi", "7.5"), version="0.27.1")
    planned = plan(node, model("llama-8b"), *flags, "--dtype", "bfloat16")
    assert planned.argv[3:] == (*map(str, flags), "--dtype", "bfloat16")
    assert {"dtype.gpu", "context.sized"} <= set(planned.codes("warning"))


@pytest.mark.parametrize(("platform", "fix"), [("docker", "--shm-size"), ("kserve", "emptyDir")])
def test_several_workers_need_shared_memory(platform, fix):
    node = gpu_node(H100, H100, shm="64Mi") | {"platform": platform}
    assert fix in plan(node, model("llama-8b"), "-tp", 2).refusal("shm.small")
    assert not plan(node, model("llama-8b")).refused


def test_lmcache_is_counted_for_each_rank():
    flags = ("--kv-transfer-config", '{"kv_connector":"LMCacheConnectorV1"}')
    node, env = gpu_node(H100, H100), {"LMCACHE_MAX_LOCAL_CPU_SIZE": 40}
    assert "memory.host" not in plan(node, model("llama-8b"), *flags, **env).codes()
    assert "80.00 GiB" in plan(node, model("llama-8b"), *flags, "-tp", 2, **env).refusal(
        "memory.host"
    )


def test_offload_is_checked_against_the_hosts_memory():
    node = gpu_node(gpu(), memory="16Gi")
    assert "memory.host" in plan(node, model("llama-8b"), "--cpu-offload-gb", 20).codes("warning")
    assert plan(node, model("llama-8b"), "--kv-offloading-size", 20).refusal("memory.host")


def test_a_minimum_context_refuses_a_shorter_one():
    planned = plan(gpu_node(gpu()), model("llama-8b"), PREFLIGHT_MIN_CONTEXT=100_000)
    assert "PREFLIGHT_MIN_CONTEXT is 100,000" in planned.refusal("context.minimum")
