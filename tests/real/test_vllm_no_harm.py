"""Starts that work with the bare vLLM, and must work through the launcher."""

import json
import shutil

import pytest

from lab import traffic
from lab.models import CHAT, checkpoint
from lab.pod import GIB, Pod
from support.files import LFS_POINTER, edit_config
from support.vllm import context_of, launched

pytestmark = [pytest.mark.vllm, pytest.mark.slow, pytest.mark.usefixtures("pods")]

TINY = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "vocab_size": 49152,
    "max_position_embeddings": 4096,
    "torch_dtype": "bfloat16",
}
LLAMA = {"architectures": ["LlamaForCausalLM"], "model_type": "llama"}
WINDOWED = {
    "architectures": ["Gemma3ForCausalLM"],
    "model_type": "gemma3_text",
    "num_hidden_layers": 12,
    "sliding_window": 512,
    "max_position_embeddings": 32768,
}
GATED_DELTA_NET = {
    "architectures": ["Qwen3NextForCausalLM"],
    "model_type": "qwen3_next",
    "linear_conv_kernel_dim": 4,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 128,
    "shared_expert_intermediate_size": 128,
}
GPTQ = LLAMA | {
    "quantization_config": {
        "quant_method": "gptq",
        "bits": 4,
        "group_size": 128,
        "desc_act": False,
        "sym": True,
    }
}


@pytest.mark.parametrize(
    "config", [LLAMA, WINDOWED, GATED_DELTA_NET, GPTQ], ids=["plain", "window", "hybrid", "gptq"]
)
def test_a_folder_with_only_its_config_serves_at_its_whole_context(config, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(TINY | config))
    args = (tmp_path, "--load-format", "dummy", "--tokenizer", checkpoint(CHAT))
    with launched(*args, pod=Pod(2 * GIB)) as server:
        assert traffic.complete(server, traffic.tokens(1500), 4)["usage"]["prompt_tokens"] == 1500
        assert context_of(server) == (TINY | config)["max_position_embeddings"]


@pytest.mark.parametrize(
    ("flags", "env", "memory", "context"),
    [
        ("--dtype float16 --max-model-len 8192 --kv-cache-memory-bytes 200M", {}, 3, 8192),
        ("--block-size 32 --max-model-len 4096", {}, 2, 4096),
        ("--gpu-memory-utilization 0.4", {}, 4, 8192),
        ("", {"VLLM_CPU_KVCACHE_SPACE": "1"}, 5, 8192),
    ],
)
def test_the_users_own_sizes_stand(flags, env, memory, context):
    with launched(checkpoint(CHAT), *flags.split(), pod=Pod(memory * GIB), **env) as server:
        assert "Paris" in traffic.chat(server)
        assert context_of(server) == context
        assert ("kv.sized" in server.log) == ("--block-size" in flags)


def test_a_valid_binding_is_obeyed():
    pod = Pod(4 * GIB, shm=GIB)
    with launched(checkpoint(CHAT), pod=pod, VLLM_CPU_OMP_THREADS_BIND="1") as server:
        assert "Paris" in traffic.chat(server)
        masks = [open(f"/proc/{pid}/status").read() for pid in server.cgroups.pids()]  # noqa: SIM115
        assert any("Cpus_allowed_list:\t1\n" in mask for mask in masks)


def test_an_optimisation_level_is_not_cancelled():
    with launched(checkpoint(CHAT), "-O3", "--max-model-len", 512, pod=Pod(4 * GIB)) as server:
        assert "Paris" in traffic.chat(server)
        assert "enforce_eager=False" in server.log


def test_files_that_this_start_never_reads_may_be_broken(tmp_path):
    model = shutil.copytree(checkpoint(CHAT), tmp_path / "model")
    (model / "tokenizer.json").unlink()
    (model / "pytorch_model.bin").write_text(LFS_POINTER)
    for index, shard in (("pytorch_model.bin", "absent.bin"), ("model.safetensors",) * 2):
        (model / f"{index}.index.json").write_text(json.dumps({"weight_map": {"wrong": shard}}))
    edit_config(model, auto_map={"AutoModelForCausalLM": "modeling_absent.Model"})
    with launched(model, "--trust-remote-code", pod=Pod(3 * GIB)) as server:
        assert "Paris" in traffic.chat(server)


def test_removed_flags_keep_their_meaning():
    rope = '{"rope_type": "linear", "factor": 1.01}'
    flags = ("--rope-scaling", rope, "--guided-decoding-backend", "xgrammar")
    with launched(checkpoint(CHAT), *flags, "--disable-log-requests", pod=Pod(3 * GIB)) as server:
        assert "Paris" in traffic.chat(server)
        assert context_of(server) == int(8192 * 1.01)
