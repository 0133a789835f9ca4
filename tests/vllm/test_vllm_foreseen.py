"""Failed starts of vLLM that are knowable at once. Each has a near miss that launches."""

import json

import pytest

from entrypoint.engines.vllm.install import scan
from entrypoint.engines.vllm.install.packages import Site
from support.models import model, write
from support.planning import SERIOUS, described_here, followed, gpu, gpu_node, plan, run

LISTS = {
    "model_types": ["llama", "qwen3_5"],
    "architectures": ["LlamaForCausalLM"],
    "tool_parsers": ["hermes", "llama3_json"],
    "reasoning_parsers": ["deepseek_r1", "qwen3"],
    "quantizations": ["awq", "fp8"],
    "chat_templates": ["template_chatml.jinja"],
}
H100 = gpu("80Gi", "9.0")
NODE = gpu_node(H100, **LISTS)
LMCACHE = """--kv-transfer-config {"kv_connector":"LMCacheConnectorV1"}"""
NIXL = """--kv-transfer-config {"kv_connector":"NixlConnector"}"""
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
TOOLS = "--enable-auto-tool-choice --tool-call-parser"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "adapter").mkdir()
    for name in ("chat.jinja", "tls.pem", "plugin.py", "adapter/adapter_config.json"):
        (folder / name).write_text("{}")
    (folder / "dangling").symlink_to("/absent")
    return folder


def here(flags, files, machine=NODE, **env):
    words = flags.replace("DIR", str(files)).split()
    return plan(machine, model(), *words, source=described_here, **env)


FAULTS = [
    ("args.path", "--chat-template DIR/absent", "--chat-template DIR/chat.jinja"),
    ("args.path", "--chat-template chatml.jinja", "--chat-template template_chatml.jinja"),
    ("args.path", "--chat-template messages", "--chat-template {{messages}}"),
    ("args.path", "--chat-template DIR/adapter", "--chat-template None"),
    ("args.path", "--chat-template DIR/dangling", "--chat-template DIR/dangling --headless"),
    (
        "args.path",
        "--enable-lora --lora-modules a=DIR/tls.pem",
        "--enable-lora --lora-modules a=DIR/adapter",
    ),
    ("args.path", "--ssl-certfile DIR/adapter", "--ssl-certfile DIR/tls.pem"),
    ("args.path", "--ssl-certfile DIR/tls.pem --ssl-ca-certs DIR", "--ssl-ca-certs DIR"),
    ("args.path", "--tokenizer DIR/no", "--tokenizer DIR/no --skip-tokenizer-init"),
    ("args.path", "--speculative-config.model DIR/no", "--speculative-config.model org/no"),
    (
        "args.path",
        f"{TOOLS} mine --tool-parser-plugin DIR/no",
        f"{TOOLS} hermes --tool-parser-plugin DIR/no",
    ),
    ("args.invalid", "--limit-mm-per-prompt image:4", "--limit-mm-per-prompt.image 4"),
    ("args.invalid", "--allowed-origins *", """--allowed-origins ["*"]"""),
    ("args.invalid", "--max-lora-rank big", "--max-lora-rank 16"),
    ("args.invalid", "--served-model-name --host 0.0.0.0", "--hf-token --host 0.0.0.0"),
    ("args.conflict", "--enable-auto-tool-choice", "--no-enable-auto-tool-choice"),
    ("args.conflict", "--enable-log-outputs", "--enable-log-outputs --enable-log-requests"),
    ("args.conflict", "--lora-modules a=org/a", "--lora-modules a=org/a --enable-lora"),
    (
        "args.conflict",
        "--enable-per-request-metrics --disable-log-stats",
        "--enable-per-request-metrics",
    ),
    ("args.no-such-name", f"{TOOLS} hermez", f"{TOOLS} hermes"),
    ("args.no-such-name", f"{TOOLS} mine", f"{TOOLS} mine --tool-parser-plugin DIR/plugin.py"),
    ("args.no-such-name", f"{TOOLS} mine", "--tool-call-parser mine"),
    ("args.no-such-name", "--reasoning-parser deepseek-r1", "--reasoning-parser deepseek_r1"),
    ("args.no-such-name", "--quantization int4", "--quantization None"),
]


@pytest.mark.parametrize(("code", "faulty", "near_miss"), FAULTS)
def test_a_fault_is_refused_and_its_near_miss_launches(code, faulty, near_miss, files):
    assert here(faulty, files).refusal(code)
    assert not here(near_miss, files).refused


@pytest.mark.parametrize(
    ("code", "flags", "env"),
    [
        ("args.path", "--chat-template DIR/chat.jinja2", {}),
        ("args.path", "--enable-lora --lora-modules a=DIR/adapters", {}),
        ("args.path", "--enable-lora --lora-modules a=DIR/adapter b=DIR/adapters", {}),
        ("args.no-such-name", f"{TOOLS} hermez", {}),
        ("args.no-such-name", "--reasoning-parser Qwen3", {}),
        ("args.conflict", "--enable-auto-tool-choice", {}),
        ("args.conflict", "--enable-log-outputs", {}),
        ("args.conflict", "--lora-modules a=DIR/adapter", {}),
        ("args.conflict", NIXL, EXPANDABLE),
        ("args.conflict", "--tensor-parallel-size 3", EXPANDABLE),
    ],
)
def test_following_the_fix_leaves_no_finding(code, flags, env, files):
    machine, words = gpu_node(H100, H100, H100, **LISTS), flags.replace("DIR", str(files)).split()
    words, env = followed(here(flags, files, machine, **env), code, words, env)
    assert here(" ".join(words), files, machine, **env).codes(*SERIOUS) == []


@pytest.mark.parametrize(
    "flags",
    [
        "--ssl-certfile DIR/no --ssl-keyfile DIR/dangling",
        "--ssl-certfile DIR/tls.pem --ssl-ca-certs DIR/later/ca.pem",
        "--enable-lora --lora-modules a=DIR/no",
        "--enable-lora --lora-modules a=DIR",
        """--enable-lora --lora-modules {"name":"a","path":"DIR/no"}""",
    ],
)
def test_a_file_that_a_sidecar_may_write_while_vllm_loads_only_warns(flags, files):
    planned = here(flags, files)
    assert (planned.refused, "a sidecar may write it" in planned.said("args.path")) == (False, True)


@pytest.mark.parametrize(("platform", "is_refused"), [("kubernetes", False), ("docker", True)])
def test_a_file_on_a_pods_volume_may_appear_while_vllm_imports(platform, is_refused, files):
    """/dev/shm is a mount of its own wherever the tests run."""
    planned = here("--chat-template /dev/shm/synced/a.jinja", files, NODE | {"platform": platform})
    assert (planned.refused, "args.path" in planned.codes()) == (is_refused, True)


def test_a_file_that_vllm_may_do_without_only_warns(files):
    assert here("--generation-config DIR/no", files).codes("warning") == ["args.path"]
    assert here("--generation-config vllm", files).codes(*SERIOUS) == []


@pytest.mark.parametrize(("parser", "status"), [(["--tool-call-parser", "$(P)"], 0), ([], 78)])
def test_check_allows_for_a_parser_that_a_secret_names(parser, status):
    container = {
        "name": "a",
        "image": "vllm/vllm-openai:v0.27.1",
        "args": ["org/name", "--enable-auto-tool-choice", *parser],
        "env": [{"name": "P", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}}
    assert run("check", "-", input=json.dumps(pod)).returncode == status


def test_files_are_not_checked_on_a_described_machine():
    planned = plan(NODE, model(), "--chat-template", "/absent.jinja")
    assert planned.codes(*SERIOUS) == []
    assert "--chat-template" in planned.said("model.not-checked")


@pytest.mark.parametrize(("version", "sent"), [("0.10.0", '{"image": 4}'), ("0.9.2", "image=4")])
def test_pairs_become_json_where_the_engine_needs_that(version, sent):
    planned = plan(gpu_node(H100, version=version), model(), "--limit-mm-per-prompt", "image=4")
    assert (planned.value("--limit-mm-per-prompt"), planned.refused) == (sent, False)


def test_a_parser_may_be_named_in_the_config_file(tmp_path):
    (tmp_path / "v.yaml").write_text("tool-call-parser: hermes")
    assert not plan(
        NODE, model(), "--enable-auto-tool-choice", "--config", tmp_path / "v.yaml"
    ).refused


OWN_CODE = {"auto_map": {"AutoConfig": "org/code--own.Config"}}


@pytest.mark.parametrize(
    ("config", "flags", "install", "level", "code"),
    [
        ({}, "", {}, "error", "model.too-new"),
        ({}, "--trust-remote-code", {}, "error", "model.too-new"),
        ({}, "", {"general_plugins": ["acme"]}, "warning", "model.too-new"),
        ({}, "", {"version": "0.99.0"}, "warning", "model.too-new"),
        ({}, "", {"model_types": None}, None, None),
        ({"model_type": "llama", "architectures": ["NextForCausalLM"]}, "", {}, None, None),
        (OWN_CODE, "", {}, "error", "model.remote-code"),
        (OWN_CODE, "--trust-remote-code", {}, None, None),
    ],
)
def test_a_model_type_that_the_engine_lacks(config, flags, install, level, code, tmp_path):
    write(tmp_path, **{"model_type": "next"} | config)
    planned = plan(gpu_node(H100, **LISTS | install), tmp_path, *flags.split())
    found = [(f.level, f.code) for f in planned.findings if f.level in SERIOUS]
    assert found == ([(level, code)] if code else [])


def test_a_model_that_cannot_be_sized_can_be_too_new(tmp_path):
    (write(tmp_path) / "config.json").write_text(json.dumps({"model_type": "next"}))
    assert plan(NODE, tmp_path).refusal("model.too-new")


def test_a_hub_model_that_is_too_new_is_refused_only_where_the_cache_is_final(tmp_path):
    repository = tmp_path / "models--org--next"
    write(repository / "snapshots" / ("a" * 40), model_type="next")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    assert plan(NODE, "org/next", HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1).refusal("model.too-new")
    assert plan(NODE, "org/next", HF_HUB_CACHE=tmp_path).codes(*SERIOUS) == ["model.too-new"]


def test_lmcache_needs_a_model_without_recurrent_layers():
    assert plan(gpu_node(H100), model("hybrid-9b"), *LMCACHE.split()).refusal("args.conflict")
    assert not plan(gpu_node(H100), model("hybrid-9b"), *NIXL.split()).refused
    assert not plan(gpu_node(H100), model(), *LMCACHE.split()).refused


@pytest.mark.parametrize(
    ("flags", "level"),
    [
        (NIXL, "error"),
        (f"{NIXL} --enable-sleep-mode", None),
        ("-tp 3", "warning"),
        ("-tp 3 --disable-custom-all-reduce", None),
        ("", None),
    ],
)
def test_expandable_segments_conflict_with_shared_buffers(flags, level):
    planned = plan(gpu_node(H100, H100, H100), model(), *flags.split(), **EXPANDABLE)
    assert [f.level for f in planned.findings if f.code == "args.conflict"] == [level] * bool(level)


def test_without_nvcc_the_experts_and_the_fusion_are_steered_round_too():
    def warnings(words, **flashinfer):
        flashinfer = {"jit_cache": False, "toolchain": False, "cubin": True} | flashinfer
        machine = gpu_node(H100, H100, version="0.22.1", flashinfer=flashinfer)
        planned = plan(machine, *words)
        return planned, planned.codes(*SERIOUS)

    words = [model("deepseek"), "-tp", "2"]
    planned, codes = warnings(words)
    assert codes == ["flashinfer.no-jit"]
    assert "its MoE kernels and the fused all-reduce" in planned.said("flashinfer.no-jit")
    assert warnings(followed(planned, "flashinfer.no-jit", words)[0])[1] == []
    assert warnings(words, cubin=False)[1] == warnings(words, jit_cache=True)[1] == []


@pytest.mark.parametrize("version", ["0.27.1", "0.35.0"])
@pytest.mark.parametrize("free", ["0.41Gi", "15.8Gi", "19Gi", "22Gi"])
@pytest.mark.parametrize("fraction", [None, 0.3, 0.9])
def test_advice_on_a_shared_gpu_never_leads_to_the_opposite_advice(version, free, fraction):
    machine = gpu_node(gpu(free=free), version=version)
    words = [model("llama-8b"), "--max-model-len", 4096]
    words += ["--gpu-memory-utilization", fraction] if fraction else []
    planned = plan(machine, *words)
    serious = [finding for finding in planned.findings if finding.level in SERIOUS]
    is_hopeless = free not in ("19Gi", "22Gi")
    assert serious or not is_hopeless
    assert planned.value("--gpu-memory-utilization") != "0.01"
    for finding in serious:
        assert ("other processes hold" in finding.message) == (free != "22Gi")
        assert ("--gpu-memory-utilization" in str(finding.fix)) != is_hopeless
        if not is_hopeless:
            assert plan(machine, *followed(planned, finding.code, words)[0]).codes(*SERIOUS) == []


def test_a_full_gpu_is_refused_for_a_model_that_is_not_sized():
    said = plan(gpu_node(gpu(free="0.41Gi")), "s3://a/b").refusal("memory.fraction")
    assert "other processes hold 21.62 GiB of the GPU's 22.03 GiB" in said
    assert not plan(gpu_node(gpu(free="9Gi")), "s3://a/b").refused


def scanned(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return scan.interface(tmp_path / "vllm", Site((str(tmp_path),)))


@pytest.mark.parametrize(
    ("name", "source", "found"),
    [
        ("__init__.py", '_TOOL_PARSERS_TO_REGISTER = {"hermes": (), "a-1": ()}', ("a-1", "hermes")),
        ("one.py", '@ToolParserManager.register_module(["hermes",\n "b"])', ("b", "hermes")),
        ("__init__.py", '_TOOL_PARSERS_TO_REGISTER = {"a": (), **MORE}', None),
    ],
)
def test_a_scan_lists_parsers_only_where_it_finds_the_one_that_all_have(
    name, source, found, tmp_path
):
    assert scanned(tmp_path, {f"vllm/tool_parsers/{name}": source})["tool_parsers"] == found


def test_a_scan_lists_model_types_only_where_it_finds_both_tables(tmp_path):
    table = "".join(f'("{name}", "SomeConfig"),' for name in scan.ALWAYS_TYPES)
    own = {"vllm/transformers_utils/config.py": 'chatglm="ChatGLMConfig"'}
    assert scanned(tmp_path, own)["model_types"] is None
    both = scanned(tmp_path, {"transformers/models/auto/auto_mappings.py": table})
    assert set(both["model_types"]) == {"chatglm", *scan.ALWAYS_TYPES}


def test_only_the_plugins_of_other_packages_count():
    listing = (
        "[vllm.general_plugins]\nown = vllm.plugins.a:b\nacme = vllm_acme:register\n[x]\ny = z"
    )
    assert scan.plugins(listing, "general") == ("acme",)
