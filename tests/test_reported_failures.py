"""Kinds of failed start that public reports showed, each with a near miss. The report is named."""

import errno
import http.server
import socket

import pytest

from entrypoint.engines.listening import explain
from entrypoint.engines.recognition import read_invocation
from entrypoint.preflight import make_plan, read_request
from lab.models import sparse_gguf, sparse_projector
from lab.sparse_gguf import make_gguf
from support.files import serving_http
from support.models import model, write
from support.planning import (
    SERIOUS,
    described_here,
    followed,
    gpu,
    gpu_node,
    llama_pod,
    machine_of,
    plan,
)

H100 = gpu("80Gi", "9.0")
PAIR = gpu_node(H100, H100)


def test_a_method_that_is_not_the_checkpoints_is_refused():
    """vllm-project/vllm#3331"""
    words = [model("qwen-awq"), "--quantization", "gptq"]
    planned = plan(PAIR, *words)
    assert "own method, awq" in planned.refusal("args.conflict")
    assert plan(PAIR, *followed(planned, "args.conflict", words)[0]).codes(*SERIOUS) == []
    for same in ("awq", "awq_marlin", "moe_wna16"):
        assert plan(PAIR, model("qwen-awq"), "--quantization", same).codes(*SERIOUS) == []


def test_only_some_methods_quantise_as_they_load():
    assert plan(PAIR, model(), "--quantization", "awq").codes(*SERIOUS) == ["args.conflict"]
    assert plan(PAIR, model(), "--quantization", "fp8").codes(*SERIOUS) == []


def test_a_split_through_a_quantised_group_warns(tmp_path):
    """QwenLM/Qwen3-VL#831: 29,568 columns are 231 groups."""
    settings = {"quant_method": "awq", "bits": 4, "group_size": 128}
    odd, even = (
        write(tmp_path / str(n), "qwen-awq", intermediate_size=n, quantization_config=settings)
        for n in (29568, 29696)
    )
    planned = plan(PAIR, odd, "-tp", 2)
    assert "231 groups" in planned.said("parallel.invalid")
    words, _ = followed(planned, "parallel.invalid", [odd, "-tp", 2])
    assert plan(PAIR, *words).codes(*SERIOUS) == plan(PAIR, even, "-tp", 2).codes(*SERIOUS) == []


@pytest.mark.parametrize(
    ("code", "codes"), [("", ["model.too-new"]), ("_supports_attention_backend = True", [])]
)
def test_a_models_own_code_must_be_written_for_vllm(code, codes, tmp_path):
    """XHToken/Spark-X2.5#6"""
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    write(tmp_path, model_type="own", architectures=["OwnForCausalLM"], auto_map=classes)
    (tmp_path / "own.py").write_text(code)
    node = gpu_node(H100, model_types=["llama"], architectures=["LlamaForCausalLM"])
    assert plan(node, tmp_path, "--trust-remote-code").codes(*SERIOUS) == codes


def test_a_diffusers_pipeline_is_sent_to_omni(tmp_path):
    """vllm-project/vllm-omni#1877"""
    (tmp_path / "model_index.json").write_text("{}")
    assert "pass `--omni`" in plan(PAIR, tmp_path).said("model.unsized")


@pytest.mark.parametrize(
    ("status", "name", "advice"),
    [
        (401, "org/gated", "set HF_TOKEN"),
        (401, "a-folder", "give its whole path"),
        (400, "org/name", "give a local copy"),
    ],
)
def test_a_hub_that_denies_us_will_deny_the_engine(status, name, advice, tmp_path):
    """vllm-project/vllm#13510, #14090 and #22709"""

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with serving_http(Hub) as url:
        planned = plan(PAIR, name, HF_ENDPOINT=url, HF_HOME=tmp_path)
    assert advice in planned.said("model.unsized")
    assert not planned.refused


def test_another_models_projector_warns():
    """engeldlgado/toshllm#2"""

    def codes(shape):
        words = ("-m", sparse_gguf(shape), "--mmproj", sparse_projector("siglip-896"))
        return plan(llama_pod("32Gi"), *words).codes(*SERIOUS)

    assert "args.conflict" in codes("qwen3-0.6b")
    assert "args.conflict" not in codes("gemma2")


def test_drafting_with_mtp_needs_those_layers(tmp_path):
    """ggml-org/llama.cpp#27839"""
    pod, plain, own = llama_pod("32Gi"), sparse_gguf("qwen3-0.6b"), tmp_path / "mtp.gguf"
    make_gguf("qwen3-0.6b", own, overrides={"qwen3.nextn_predict_layers": 1})
    words = ["llama-server", "-m", plain, "--spec-type", "draft-mtp,ngram-mod"]
    planned = plan(pod, *words)
    assert "needs MTP layers" in planned.said("args.conflict")
    assert plan(pod, *followed(planned, "args.conflict", words)[0]).codes(*SERIOUS) == []
    assert plan(pod, "-m", own, "--spec-type", "draft-mtp").codes(*SERIOUS) == []
    beside = plan(pod, "-m", own, "-md", plain, "--spec-type", "draft-mtp")
    assert beside.codes("warning") == ["args.conflict"]


def test_a_port_that_is_taken_warns_until_it_is_free():
    """PiDanShouRouZhouXD/Sakura_Launcher_GUI#71"""

    def codes(port):
        words = [str(model()), "--host", "127.0.0.1", "--port", str(port)]
        request = read_request(read_invocation(words), {})
        planned = make_plan(request, described_here(machine_of(PAIR)))
        return [finding.code for finding in planned.findings]

    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert "listen.unavailable" in codes(port)
    assert "listen.unavailable" not in codes(port)


@pytest.mark.parametrize(
    ("failure", "advice"), [(errno.EADDRNOTAVAIL, "--host 0.0.0.0"), (errno.EACCES, "--port 8080")]
)
def test_other_addresses_that_cannot_be_had_name_one_that_can(failure, advice):
    (finding,) = explain(failure, "192.0.2.1", 80)
    assert advice in str(finding.fix)


def test_offline_with_an_empty_cache_is_told_to_fill_it(tmp_path):
    """Avarok-Cybersecurity/dgx-vllm#16"""
    planned = plan(PAIR, "org/name", HF_HUB_OFFLINE=1, HF_HOME=tmp_path)
    assert "turn offline mode off" in planned.said("model.unsized")
    assert not planned.refused


def test_an_alias_in_the_models_place_shows_what_was_dropped():
    """vllm-project/vllm#7345"""
    old = gpu_node(H100, version="0.5.4")
    planned = plan(old, "alias", "--model", model(), HF_HUB_OFFLINE=1)
    assert f"if {model()} is the model" in planned.said("args.model")
    assert "is the model" not in plan(old, model(), "--model", model()).said("args.model")


@pytest.mark.parametrize(("text", "codes"), [("{,}", ["model.config-invalid"]), ("{}", [])])
def test_a_processors_config_that_is_not_json_warns(text, codes, tmp_path):
    """vllm-project/vllm#26161"""
    (write(tmp_path) / "preprocessor_config.json").write_text(text)
    planned = plan(PAIR, tmp_path)
    assert (planned.codes(*SERIOUS), planned.refused) == (codes, False)


def test_older_builds_cannot_draft_with_mtp_and_embed(tmp_path):
    """ggml-org/llama.cpp#24443"""
    make_gguf("qwen3-0.6b", tmp_path / "m.gguf", overrides={"qwen3.nextn_predict_layers": 1})

    def planned(build, **env):
        pod = llama_pod("32Gi", llama_server={"device": "cpu", "version": build})
        flags = ("--spec-type", "draft-mtp", "--pooling", "last")
        return plan(pod, "-m", tmp_path / "m.gguf", *flags, **env)

    assert "LLAMA_ARG_EMBEDDINGS" in planned(9592, LLAMA_ARG_EMBEDDINGS=1).said("args.conflict")
    assert planned(9592).codes(*SERIOUS) == []
    assert planned(11669, LLAMA_ARG_EMBEDDINGS=1).codes(*SERIOUS) == []


@pytest.mark.parametrize(("fails", "starts"), [("-b 0", "-b 64"), ("-c 1", "-c 0")])
def test_a_size_that_holds_no_batch_warns(fails, starts):
    """ggml-org/llama.cpp#28525 and #24098"""
    words = (llama_pod("32Gi"), "-m", sparse_gguf("qwen3-0.6b"))
    assert plan(*words, *fails.split()).codes("warning") == ["args.invalid"]
    assert plan(*words, *starts.split()).codes(*SERIOUS) == []


@pytest.mark.parametrize(
    ("tools", "warns"), [("get_datetime", True), ("read_file,get_info", False)]
)
def test_a_tool_that_the_build_does_not_list_warns(tools, warns, tmp_path):
    """ggml-org/llama.cpp#27384"""
    program = tmp_path / "llama-server"
    usage = "available tools: read_file,\n   get_info\n   note: x"
    program.write_text(f'#!/bin/sh\n[ "$*" = --help ] && echo "{usage}"')
    program.chmod(0o755)
    words = (program, "-m", sparse_gguf("qwen3-0.6b"), "--tools", tools)
    planned = plan(llama_pod("32Gi"), *words, source=described_here, PATH=tmp_path)
    assert planned.codes(*SERIOUS) == ["args.no-such-name"] * warns
