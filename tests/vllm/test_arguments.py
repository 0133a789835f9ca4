import json

import pytest

from support.models import model
from support.planning import gpu, gpu_node, plan, vllm_pod

ROOMY = gpu_node(gpu("80Gi"), version="0.32.0")


def after(flags, version="0.32.0", **env):
    """The planned flags, on a machine where none needs adding."""
    words = flags.split() if isinstance(flags, str) else flags
    planned = plan(gpu_node(gpu("80Gi"), version=version), model(), *words, **env)
    assert not planned.refused, planned.findings
    return list(planned.argv[3:])


@pytest.mark.parametrize(
    "start",
    [
        "{}",
        "serve {}",
        "vllm serve --model {}",
        "vllm serve vllm serve {}",
        "--model={}",
        "--model_dir {}",
        "--model /mnt/models --model {}",
        "python3 -m vllm.entrypoints.openai.api_server --model {}",
    ],
)
def test_every_way_to_name_the_model(start):
    assert plan(ROOMY, *start.format(model()).split()).argv == ("vllm", "serve", str(model()))


@pytest.mark.parametrize(
    ("given", "planned"),
    [
        ("--disable-log-requests --swap-space 4 --use-v2-block-manager", ""),
        ("--task=embed", "--runner pooling --convert embed"),
        ("--model_name chat", "--served-model-name chat"),
        ("--enable-metrics --plugin-flag 3", "--enable-metrics --plugin-flag 3"),
        ("--dtype fp32", "--dtype float32"),
        ("--max-num-seqs 1k", "--max-num-seqs 1024"),
        ("--max-model-len 4k", "--max-model-len 4k"),
        ("--max-model-len 4Ki", "--max-model-len 4096"),
        ("--kv-cache-memory-bytes 1Gi", "--kv-cache-memory-bytes 1073741824"),
        ("--gpu-memory-utilization 85%", "--gpu-memory-utilization 0.85"),
        ("--enforce-eager=true", "--enforce-eager"),
        ("--enable-prefix-caching false", "--no-enable-prefix-caching"),
        ("--max-model-len '4096'", "--max-model-len 4096"),
    ],
)
def test_flags_are_repaired_or_passed(given, planned):
    assert after(given) == planned.split()


@pytest.mark.parametrize(
    ("given", "planned"),
    [
        (["--port 6379"], ["--port", "6379"]),
        (
            ["--port 1 --api-key k --enforce-eager"],
            ["--port", "1", "--api-key", "k", "--enforce-eager"],
        ),
        (["--port", "1 --enforce-eager"], ["--port", "1", "--enforce-eager"]),
        ([" --enforce-eager ", ""], ["--enforce-eager"]),
        (['--hf-overrides {"a": "b  c"}'], ["--hf-overrides", '{"a": "b  c"}']),
        (["--hf-overrides", "{'a': True}"], ["--hf-overrides", '{"a": true}']),
        (["--port", "$(PORT)"], ["--port", "81"]),
    ],
)
def test_items_as_manifests_mangle_them(given, planned):
    assert after(given, PORT=81) == planned


@pytest.mark.parametrize(
    "words",
    [
        ["--speculative-config", '{ "method":"ngram",\n "x": "\\u00e9 --port 1" }'],
        ["--chat-template", "{{ a }} --port $(X) 'b' "],
        ["--served-model-name", "my model", "8k"],
        ["-cc.mode=0", "--hf-overrides.a.b", "1"],
    ],
)
def test_text_and_json_arrive_byte_for_byte(words):
    assert after(words) == words


def test_flags_that_became_json_keys_join_the_users_json():
    flags = after(["--speculative-config", '{"a": 1}', "--num-speculative-tokens", "5"])
    assert json.loads(flags[1]) == {"a": 1, "num_speculative_tokens": 5}


def test_translated_rope_scaling_keeps_the_models_base():
    flags = after(["--rope-scaling", '{"type": "linear", "factor": 2}'])
    rope = {"rope_type": "linear", "type": "linear", "factor": 2, "rope_theta": 100000}
    assert (flags[0], json.loads(flags[1])) == ("--hf-overrides", {"rope_scaling": rope})
    assert json.loads(after("--rope-theta 5e5")[1])["rope_scaling"]["rope_theta"] == 5e5
    assert plan(ROOMY, "s3://a/b", "--rope-theta", "5e5").refusal("args.removed")


def test_newer_flags_are_translated_for_an_older_vllm():
    assert after("--runner pooling", "0.9.1") == ["--task", "embed"]
    assert after("--max-model-len auto", "0.9.1") == []
    assert after("--task embed", "0.6.4") == ["--task", "embedding"]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--dtype int3", "args.invalid"),
        ("--port", "args.invalid"),
        ("--port 70000", "args.invalid"),
        ("--max-num-seqs many", "args.invalid"),
        ("--gpu-memory-utilization 90", "args.invalid"),
        ("--hf-overrides {a:1}", "args.invalid"),
        ("--max-model-len $(LENGTH)", "args.variable"),
        ("--max-model-len 9000", "context.beyond-model"),
        ("--no-enable-chunked-prefill --max-num-batched-tokens 512", "args.conflict"),
        ("--max-num-batched-tokens 8 --max-num-seqs 16", "args.conflict"),
        ("--enforce-eager stray", "args.stray"),
    ],
)
def test_what_vllm_would_reject_is_refused_now(flags, code):
    planned = plan(ROOMY, model(), *flags.split())
    assert code in planned.codes("error")


def test_no_model_is_refused_rather_than_left_to_vllms_default():
    assert "/mnt/models" in plan(ROOMY, "--port", 8000).refusal("model.missing")


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "vllm.yaml").write_text(text, encoding)
        return tmp_path / "vllm.yaml"

    return write


def test_values_in_vllms_config_file_are_the_users(config):
    path = config(f"model: {model('llama-8b')}\nmax_model_len: 4096\ndtype: bfloat16\n")
    planned = plan(vllm_pod("24Gi"), f"--config={path}")
    assert (planned.memory.context, planned.value("--max-model-len")) == (4096, None)
    assert planned.value("--config") == str(path)


def test_a_false_that_vllm_would_drop_becomes_its_flag(config):
    given = ["--config", str(config("enable-prefix-caching: false"))]
    assert after(given, "0.27.1") == [*given, "--no-enable-prefix-caching"]
    assert after(given, "0.28.0") == given


@pytest.mark.parametrize(
    ("text", "encoding", "line"),
    [("port: 1\nmax-model-len:\n", "utf-8", 2), ("port: 1", "utf-16", 1), ("a: [", "utf-8", 2)],
)
def test_a_config_file_that_vllm_would_reject_is_refused_with_its_line(
    config, text, encoding, line
):
    path = config(text, encoding)
    assert f"{path}:{line}" in plan(ROOMY, model(), "--config", path).refusal("args.config-file")


@pytest.mark.parametrize("version", ["0.20.0", "0.32.0", "0.35.0", "0.36.0"])
@pytest.mark.parametrize(
    "words",
    [
        ["--kv-transfer-config", '{"kv_connector_extra_config": {"cpu_bytes_to_use":20G}}'],
        ["--compilation-config", '{"cudagraph_capture_sizes": [1, 0.5k, 1K], "a": "1k"}'],
        ["--kv-cache-memory-bytes", ""],
        ["--kv-cache-memory-bytes="],
        ["--kv-cache-memory-bytes", "None", "--max-model-len", "2_048"],
        ["--speculative-config", "", "--num-gpu-blocks-override", ""],
        ["--allowed-origins", '"*"'],
        ["--default-chat-template-kwargs.note", "try --port 1", "--hf-overrides.low", "-1e-05"],
        ["--response-role", "- a list", "--api-key", "-----BEGIN KEY-----\nabc"],
    ],
)
def test_a_value_that_vllm_reads_in_its_own_way_passes_in_silence(words, version):
    planned = plan(gpu_node(gpu(), version=version), model("llama-8b"), *words)
    assert [code for code in planned.codes() if code.startswith(("args.", "change."))] == []
    assert list(planned.argv[3 : 3 + len(words)]) == words


def test_a_size_in_json_is_not_json_before_vllm_took_one():
    flags = ("--compilation-config", '{"cudagraph_capture_sizes": [1K]}')
    assert plan(gpu_node(gpu(), version="0.19.1"), model(), *flags).refusal("args.invalid")


def test_an_empty_size_counts_as_unset_and_is_sized():
    planned = plan(vllm_pod(), model(), "--kv-cache-memory-bytes", "")
    assert planned.argv == plan(vllm_pod(), model()).argv


@pytest.mark.parametrize(
    ("given", "now"),
    [("64", "--max-cudagraph-capture-size 64"), ("1 2 64", "--cudagraph-capture-sizes 1 2 64")],
)
def test_graph_sizes_keep_their_meaning(given, now):
    assert after(f"--cuda-graph-sizes {given}", "0.32.0") == now.split()


@pytest.mark.parametrize(
    ("flag", "is_reported"),
    [
        ("--no-such-thing", True),
        ("--no_enable_prefix_cachin9", True),
        ("--no-port", True),
        ("--no-enable-prefix-caching", False),
        ("--no-brand-new", False),
    ],
)
def test_an_unknown_negation_is_reported(flag, is_reported):
    scanned = ["--port", "--host", "--max-model-len", "--brand-new"]
    planned = plan(gpu_node(gpu(), version="0.32.0", flags=scanned), model(), flag)
    assert ("args.unknown" in planned.codes("warning")) == is_reported
