"""Tensors that contradict the config are reported, and the real variety of checkpoints is not."""

import pytest

from lab import oracle
from lab.sparse_checkpoint import write_checkpoint
from support.checkpoints import UNLISTED, roomy_node
from support.families import write_family
from support.models import SMOL
from support.planning import plan

CONFIG = SMOL | {"num_hidden_layers": 3, "tie_word_embeddings": False}
VOCAB, HIDDEN = SMOL["vocab_size"], SMOL["hidden_size"]
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
TENSORS = {
    EMBEDDING: ("BF16", VOCAB, HIDDEN),
    **{f"model.layers.{n}.mlp.up_proj.weight": ("BF16", 1536, HIDDEN) for n in range(3)},
    "model.norm.weight": ("BF16", 1, HIDDEN),
    HEAD: ("BF16", VOCAB, HIDDEN),
}
AWQ = {"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 64}}
OWN_CODE = {"auto_map": {"AutoModelForCausalLM": "org/name--own.Model"}}
LLAVA = {"model_type": "llava", "architectures": ["LlavaForConditionalGeneration"]}


def renamed(old, new):
    return {name.replace(old, new, 1): tensor for name, tensor in TENSORS.items()}


def without(part):
    return {name: tensor for name, tensor in TENSORS.items() if part not in name}


def findings(folder, tensors, config=None, flags="", **install):
    table = [(name, *tensor) for name, tensor in tensors.items()]
    write_checkpoint(CONFIG | (config or {}), folder, table, shards=2)
    planned = plan(roomy_node(**install), folder, *flags.split())
    return [finding for finding in planned.findings if finding.code == "model.tensors"]


@pytest.mark.parametrize(
    ("tensors", "config", "level", "says"),
    [
        (renamed("", "base_model.model."), {}, "error", "`base_model.model.`"),
        (renamed("", "_orig_mod."), {}, "error", "`_orig_mod.`"),
        (renamed("", "module."), {}, "error", "`module.`"),
        (renamed("mlp", "_orig_mod.mlp"), {}, "error", "`_orig_mod.`"),
        (renamed("", "model."), {}, "warning", "`model.`"),
        (without("layers.1."), {}, "error", "lack layer 1"),
        (TENSORS, {"num_hidden_layers": 4}, "error", "lack layer 3"),
        (TENSORS, {"num_hidden_layers": 4, **AWQ}, "warning", "lack layer 3"),
        (TENSORS, {"vocab_size": VOCAB + 8}, "error", "49,152 by 576"),
        (TENSORS | {EMBEDDING: ("BF16", VOCAB + 2, HIDDEN)}, {}, "error", "49,154 by 576"),
        (TENSORS, {"vocab_size": VOCAB - 52}, "warning", "49,152 by 576"),
        (TENSORS, {"hidden_size": 2 * HIDDEN}, "error", "hidden size of 1,152"),
        (without(HEAD), {}, "warning", "no lm_head"),
    ],
)
def test_a_contradiction_is_reported(tmp_path, tensors, config, level, says):
    """vLLM 0.32 fails on each unquantised one but the last, which it answers with token 0."""
    (finding,) = findings(tmp_path, tensors, config)
    assert (finding.level, says in finding.message) == (level, True)


NEAR_MISSES = {
    "whole": (TENSORS, {}, ""),
    "tied": (without(HEAD), {"tie_word_embeddings": True}, ""),
    "pooling": (without(HEAD), {}, "--runner pooling"),
    "base model": (
        {name.removeprefix("model."): tensor for name, tensor in without(HEAD).items()},
        {"architectures": ["Qwen3Model"], "model_type": "qwen3"},
        "",
    ),
    "multimodal": (renamed("", "language_model."), LLAVA | {"text_config": CONFIG}, ""),
    "text of a multimodal": (renamed("", "language_model."), {}, ""),
    "MTP layer": (TENSORS, {"num_hidden_layers": 2, "num_nextn_predict_layers": 1}, ""),
    "MTP layer left out": (TENSORS, {"num_nextn_predict_layers": 1}, ""),
    "padded by its config": (TENSORS, {"vocab_size": 49000, "padded_vocab_size": VOCAB}, ""),
    "quantised embedding": (TENSORS | {EMBEDDING: ("I32", VOCAB, HIDDEN // 8)}, AWQ, ""),
    "quantised head": (renamed(HEAD, "lm_head.qweight"), AWQ, ""),
    "layers cut": (without("layers.2."), {}, '--hf-overrides {"num_hidden_layers":2}'),
    "dummy weights": (without("layers.1."), {}, "--load-format dummy"),
    "own code": (renamed("", "module."), OWN_CODE, "--trust-remote-code"),
    "unlisted family": (renamed("", "module."), UNLISTED, ""),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_not(tmp_path, name):
    assert findings(tmp_path, *NEAR_MISSES[name]) == []


@pytest.mark.parametrize(
    ("flags", "install"),
    [
        ("", {"version": "0.99.0"}),
        ("", {"general_plugins": ["own"]}),
        ("-pp 2 --nnodes 2", {}),
        ('--model-loader-extra-config {"enable_weights_track":false}', {}),
    ],
)
def test_absent_layers_only_warn_where_vllm_may_load_otherwise(tmp_path, flags, install):
    (finding,) = findings(tmp_path, without("layers.1."), {}, flags, **install)
    assert finding.level == "warning"


def test_the_tensors_that_vllm_builds_contradict_no_familys_config(tmp_path):
    plans = {name: plan(roomy_node(), write_family(tmp_path, name)) for name in oracle.cases()}
    assert [name for name, planned in plans.items() if "model.tensors" in planned.codes()] == []
