"""Starts that work bare, and that an earlier guess of ours refused or made worse."""

import json

import pytest

from entrypoint.engines.vllm.definition import ENGINE
from entrypoint.engines.vllm.install.flags import table
from entrypoint.util.units import GIB
from support.models import model, write
from support.planning import gpu, gpu_node, plan, vllm_pod
from support.trees import tree

A100, H100 = gpu("79Gi", "8.0"), gpu("79Gi", "9.0")
NEWEST = table().synopses(len(table().releases) - 1)
NEW_FLAGS = ["--new-list | + | text", "--new-switch / --no-new-switch | 0"]
LATER_PARSER = [line.replace("float32 half", "float32 float8 half") for line in NEWEST] + NEW_FLAGS
LATER_SCAN = [line.split()[0] for line in LATER_PARSER]
LATER = {
    "described": {"version": "0.99.0"},
    "scanned": {"version": "0.99.0", "flags": LATER_SCAN, "traits": []},
    "recorded": {"version": "0.99.0", "parser": LATER_PARSER, "traits": []},
    "untagged": {"version": "0.1.dev1+gabc", "flags": LATER_SCAN, "traits": []},
    "edited": {"version": "0.35.0", "flags": LATER_SCAN, "traits": [], "edited": True},
}


def as_asked(machine, *args, **env):
    planned = plan(machine, *args, **env)
    assert not planned.refused, planned.findings
    assert planned.argv[2:] == tuple(map(str, args))
    assert planned.env_after(env).items() >= env.items()
    return planned


@pytest.fixture(params=LATER)
def later(request):
    return LATER[request.param]


@pytest.mark.parametrize("machine", [gpu_node(H100), gpu_node(gpu("2Gi")), vllm_pod("2Gi")])
@pytest.mark.parametrize("model_type", ["falcon_mamba", "mamba2", "bloom", "other"])
def test_a_model_that_states_no_length_never_gets_auto(machine, model_type, tmp_path):
    folder = write(tmp_path, model_type=model_type, max_position_embeddings=None)
    assert plan(machine, folder).value("--max-model-len") != "auto"
    assert "context.beyond-model" not in plan(machine, folder, "--max-model-len", 65536).codes()


@pytest.mark.parametrize("backend", ["FLASH_ATTN", "FLASHINFER", "TRITON_ATTN_VLLM_V1", "NEW"])
@pytest.mark.parametrize("card", [A100, H100])
def test_an_ignored_backend_variable_warns_and_adds_nothing(backend, card):
    planned = as_asked(gpu_node(card, version="0.32.0"), model(), VLLM_ATTENTION_BACKEND=backend)
    assert planned.codes("warning") == ["env.removed"]
    old = as_asked(gpu_node(card, version="0.14.1"), model(), VLLM_ATTENTION_BACKEND=backend)
    assert "env.removed" not in old.codes()


@pytest.mark.parametrize("version", ["0.5.5", "0.8.5", "0.10.2", "0.11.0"])
@pytest.mark.parametrize("split", ["-tp 8 -pp 2", "-tp 16"])
def test_too_few_gpus_pass_where_vllm_turns_to_ray(version, split):
    planned = as_asked(gpu_node(*[H100] * 8, version=version), model("qwen-72b"), *split.split())
    assert "Ray" in planned.said("gpu.too-few")


def test_workers_that_ray_may_place_elsewhere_need_nothing_of_this_pod():
    pod = gpu_node(H100, version="0.8.5", shm="64Mi", memory="16Gi")
    lmcache = ("--kv-transfer-config", '{"kv_connector": "LMCacheConnectorV1"}')
    planned = plan(pod, model("qwen-72b"), "-tp", 4, *lmcache)
    assert not planned.refused
    assert {"shm.small", "memory.host"} <= set(planned.codes("warning"))
    all_here = plan(pod | {"gpus": [H100] * 4}, model("qwen-72b"), "-tp", 4, *lmcache)
    assert all_here.codes("error") == ["memory.host"]


@pytest.mark.parametrize("gpus", [(), [gpu(free="1Gi")] * 2])
def test_a_front_end_needs_no_room_for_the_workers_of_other_pods(gpus):
    pod = gpu_node(*gpus, version="0.32.0", shm="64Mi", memory="8Gi")
    spread = ("-tp", 2, "-dp", 4, "--data-parallel-size-local", 0)
    sizes = ("--gpu-memory-utilization", 0.9, "--kv-offloading-size", 64)
    assert plan(pod, model("llama-8b"), *spread, *sizes).codes("warning", "error") == []


@pytest.mark.parametrize("version", ["0.11.1", "0.11.2", "0.32.0"])
def test_too_few_gpus_name_both_ways_to_other_nodes(version):
    planned = plan(gpu_node(*[H100] * 8, version=version), model("qwen-72b"), "-tp", 8, "-pp", 2)
    said = planned.refusal("gpu.too-few")
    assert all(part in said for part in ("has 8", "--distributed-executor-backend ray", "--nnodes"))


@pytest.mark.parametrize("version", ["0.6.5", "0.7.3", "0.8.5", "0.9.0", "0.12.0"])
@pytest.mark.parametrize("task", ["embed", "score", "classify", "embedding"])
def test_a_task_that_this_version_knows_stands(version, task):
    assert as_asked(gpu_node(H100, version=version), model(), "--task", task).codes("warning") == []


@pytest.mark.parametrize(
    ("capability", "last_without", "first_with"),
    [
        ("8.9", "0.4.1", "0.4.2"),
        ("8.9", "0.4.1", "0.5.5"),
        ("8.0", "0.5.0", "0.5.1"),
        ("7.5", "0.13.0", "0.14.0"),
    ],
)
def test_fp8_is_refused_only_before_the_release_that_runs_it(capability, last_without, first_with):
    def planned(version):
        return plan(
            gpu_node(gpu("40Gi", capability), version=version),
            model("gemma-9b"),
            "--max-model-len",
            512,
            "--dtype",
            "float32",
        )

    assert planned(last_without).refusal("gpu.quantization")
    assert "gpu.quantization" not in planned(first_with).codes()


@pytest.mark.parametrize(("version", "dtype"), [("0.11.0", "half"), ("0.11.1", "bfloat16")])
def test_float16_stands_until_vllm_refuses_it(version, dtype, tmp_path):
    folder = write(tmp_path, model_type="gemma3_text")
    assert (
        plan(gpu_node(H100, version=version), folder, "--dtype", "half").value("--dtype") == dtype
    )


def test_an_eager_hybrid_keeps_its_sequences():
    planned = plan(gpu_node(gpu("24Gi")), model("hybrid-9b"), "--enforce-eager")
    assert "sequences.sized" not in planned.codes()


@pytest.fixture
def pipeline(tmp_path):
    write(tmp_path / "text_encoder")
    write(tmp_path / "transformer")
    return tree(tmp_path, {"model_index.json": "{}"})


@pytest.mark.parametrize("machine", [gpu_node(gpu()), vllm_pod()])
def test_omni_is_left_to_its_own_parser(machine, pipeline):
    as_asked(machine, pipeline, "--omni", "--dtype", "new", "--swap-space", 4, "--sizes", 1, 2)
    as_asked(machine, "--omni", "--model", model("qwen-72b"))


def test_a_pipelines_parts_are_not_taken_for_the_model(pipeline):
    assert "diffusers" in as_asked(gpu_node(gpu()), pipeline).said("model.unsized")


@pytest.mark.parametrize("reference", ["/absent/model", "org/name"])
@pytest.mark.parametrize("spell", [lambda *pair: json.dumps(dict([pair])), "a b\n{}\t{}\n".format])
def test_a_redirected_model_is_read_where_it_is(reference, spell, tmp_path):
    env = {"VLLM_MODEL_REDIRECT_PATH": str(tmp_path / "map")}
    (tmp_path / "map").write_text(spell(reference, str(model())))
    assert as_asked(gpu_node(gpu()), reference, **env).memory.context == 8192
    assert plan(gpu_node(gpu()), "/absent/other", **env).refusal("model.missing")


def test_a_platform_plugin_is_left_to_find_its_device():
    node = gpu_node(platform_plugins=["new"])
    planned = as_asked(node, model("qwen-72b"), "-tp", 8)
    assert planned.codes("warning") == []
    as_asked(node, model(), "--dtype", "new", "--device", "npu")
    as_asked(gpu_node(gpu(), platform_plugins=["new"]), model("qwen-72b"), "-tp", 2)


@pytest.mark.parametrize("count", [255, 256, 257, 3000])
@pytest.mark.parametrize("flag", ["--served-model-name", "--cudagraph-capture-sizes", "--new-list"])
def test_a_flag_takes_any_number_of_values(flag, count):
    assert (
        "args.stray" not in as_asked(gpu_node(gpu()), model(), flag, *range(1, count + 1)).codes()
    )


@pytest.mark.parametrize("length", [[], ["--max-model-len", 32768]])
@pytest.mark.parametrize("reference", ["s3://bucket/model", "gs://bucket/model", "org/name"])
def test_vllm_sizes_the_cache_of_a_model_that_we_cannot_read(reference, length, tmp_path):
    planned = plan(vllm_pod("24Gi"), reference, *length, HF_HUB_OFFLINE=1, HOME=tmp_path)
    assert not {"--kv-cache-memory-bytes", "auto"} & set(planned.argv)
    # An 8B's worker holds 15 GiB of weights and about 1 of its own, and 32,768 tokens take 4.
    assert 24 * float(planned.value("--gpu-memory-utilization") or 0.92) >= 15 + 1 + 4


@pytest.mark.parametrize(("memory", "space"), [("24Gi", None), ("4Gi", "1")])
def test_an_old_default_cache_is_capped_only_where_it_cannot_fit(memory, space):
    planned = plan(vllm_pod(memory, version="0.9.2"), "s3://bucket/model")
    assert planned.env_set.get("VLLM_CPU_KVCACHE_SPACE") == space


def test_a_small_pod_lowers_the_fraction_for_a_model_that_we_cannot_read():
    assert 0.3 < float(plan(vllm_pod("4Gi"), "s3://a/b").value("--gpu-memory-utilization")) < 0.6


@pytest.mark.parametrize("capability", ["8.0", "8.6", "8.7"])
@pytest.mark.parametrize("dtype", ["fp8", "fp8_e4m3", "fp8_e5m2"])
def test_an_fp8_cache_on_ampere_warns_only_without_flashinfer(capability, dtype):
    node, flags = gpu_node(gpu(capability=capability)), ("--kv-cache-dtype", dtype)
    assert as_asked(node, model(), *flags).codes("warning") == []
    triton = as_asked(node, model(), *flags, "--attention-backend", "TRITON_ATTN")
    assert triton.codes("warning") == ["gpu.kv-dtype"]


@pytest.mark.parametrize("fraction", [None, 0.4, 0.85, 0.9])
def test_a_gb10_with_room_gets_no_warning_and_no_fraction(fraction):
    def node(version):
        memory = {"total": "120Gi", "available": "116Gi"}
        return gpu_node(gpu(None, "12.1", unified=True), version=version) | {"memory": memory}

    flags = ("--gpu-memory-utilization", fraction) if fraction else ()
    assert as_asked(node("0.32.0"), model("llama-8b"), *flags).codes("warning") == []
    assert as_asked(node("0.11.0"), model("llama-8b"), *flags).codes("warning") == ["gpu.unified"]


@pytest.mark.parametrize(
    "switch", ["--disable-prefix-caching", "--disable-log-requests", "--no-enable-prefix-caching"]
)
def test_every_negation_that_the_parser_has_stands(switch):
    assert as_asked(gpu_node(H100, version="0.35.0"), model(), switch).codes("warning") == []


@pytest.mark.parametrize("flags", ["--new-list a b c", "--new-switch --seed 1", "--dtype float8"])
def test_a_later_vllms_flags_and_choices_pass(later, flags):
    as_asked(gpu_node(H100, **later), model(), *flags.split())


def test_a_later_switch_may_stand_before_the_model(later):
    planned = plan(gpu_node(H100, **later), "--new-switch", model())
    assert sorted(planned.argv[2:]) == sorted(["--new-switch", str(model())])
    assert (planned.refused, planned.memory.context) == (False, 8192)


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        ("--kv-cache-memory-bytes 300M", {}),
        ("--gpu-memory-utilization 0.5", {}),
        ("", {"VLLM_CPU_KVCACHE_SPACE": "1"}),
    ],
)
def test_a_later_vllm_keeps_the_users_cache_size(later, flags, env):
    planned = plan(vllm_pod("8Gi", vllm={"device": "cpu", **later}), model(), *flags.split(), **env)
    assert "kv.sized" not in planned.codes()
    assert planned.env_after(env).get("VLLM_CPU_KVCACHE_SPACE") == env.get("VLLM_CPU_KVCACHE_SPACE")


def test_a_later_vllm_gets_its_cache_in_bytes_with_room_to_spare(later):
    planned = plan(vllm_pod("16Gi", vllm={"device": "cpu", **later}), model())
    assert planned.value("--num-gpu-blocks-override") is None
    assert int(planned.value("--kv-cache-memory-bytes")) > GIB


def test_a_later_vllm_is_neither_refused_nor_spread_for_size(later):
    as_asked(gpu_node(gpu(), **later), model("llama-8b"), "--max-model-len", 131072)
    as_asked(gpu_node(gpu(), gpu(), **later), model("qwen-72b"))


@pytest.mark.parametrize("flags", ["--swap-space 4", "--task embed", "--model-name a"])
def test_only_a_record_shows_that_a_later_vllm_lacks_a_flag(later, flags):
    planned = plan(gpu_node(H100, **later), model(), *flags.split())
    assert (flags.split()[0] in planned.argv) == ("parser" not in later)
    assert len(planned.codes("warning")) >= ("parser" not in later)


def test_a_record_lets_a_later_vllms_own_choices_refuse():
    planned = plan(gpu_node(H100, **LATER["recorded"]), model(), "--dtype", "float4")
    assert "float8" in planned.refusal("args.invalid")


def test_a_flag_that_we_do_not_know_makes_the_size_unknown():
    planned = as_asked(gpu_node(gpu()), model("qwen-72b"), "--new-offload")
    assert "--new-offload" in planned.said("memory.weights")


def test_a_flag_that_the_scan_finds_is_kept_on_any_version():
    scanned = ["--port", "--host", "--max-model-len", "--swap-space"]
    as_asked(gpu_node(H100, flags=scanned), model(), "--swap-space", 4)


def test_a_flag_that_the_scan_misses_is_kept_where_the_version_has_it():
    node = gpu_node(H100, version="0.11.2", flags=["--port", "--host", "--max-model-len"])
    flags = ("--guided-decoding-backend", "xgrammar", "--swap-space", 4, "--enable-log-requests")
    assert as_asked(node, model(), *flags).codes("warning") == []


def test_a_variable_of_the_cpu_build_does_not_refuse_a_gpu_start():
    env = {"VLLM_CPU_KVCACHE_SPACE": "0.5"}
    assert "env.number" in as_asked(gpu_node(H100, version="0.8.5"), model(), **env).codes()
    assert plan(vllm_pod("16Gi", version="0.9.1"), model(), **env).refusal("env.number")


def test_a_fraction_of_zero_passes_where_it_is_never_used():
    args = (model(), "--gpu-memory-utilization", 0)
    assert not plan(vllm_pod(version="0.9.1"), *args).refused
    assert plan(gpu_node(H100, version="0.11.1"), *args).refusal("args.invalid")


def test_a_method_that_may_be_replaced_is_not_refused(tmp_path):
    node = gpu_node(H100, version="0.8.5")
    marlin = {"quant_method": "marlin", "checkpoint_format": "marlin", "group_size": 128}
    as_asked(node, write(tmp_path, quantization_config=marlin), "-q", "gptq")
    assert plan(node, model("qwen-awq"), "-q", "gptq").refusal("args.conflict")
    as_asked(gpu_node(H100, general_plugins=["mine"]), model("qwen-awq"), "-q", "gptq")


@pytest.mark.parametrize(
    ("tag", "runtime"),
    [("v0.20.0-cu129", "12.9"), ("v0.19.1-x86_64-cu130", "13.0"), ("v0.20.0", None)],
)
def test_an_images_tag_may_name_another_cuda_than_the_releases_own(tag, runtime):
    image = f"registry:5000/vllm/vllm-openai:{tag}"
    assert ENGINE.images().install(image, "cuda", None).cuda == runtime
