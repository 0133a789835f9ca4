"""Test which argument names the model."""

import pytest

from support.cards import H100, L4_NODE
from support.models import model, write
from support.planning import gpu_node, plan
from support.vllm_arguments import ROOMY


def test_a_fault_in_what_may_not_be_the_model_only_warns(tmp_path):
    (write(tmp_path) / "model-00002-of-00003.safetensors").write_text("")
    assert plan(L4_NODE, tmp_path).refusal("model.empty")
    assert plan(L4_NODE, "--new-flag", tmp_path).codes("warning", "error") == ["model.empty"]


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


def test_no_model_is_refused_rather_than_left_to_vllms_default():
    assert "/mnt/models" in plan(ROOMY, "--port", 8000).refusal("model.missing")


def test_an_alias_in_the_models_place_shows_what_was_dropped():
    """vllm-project/vllm#7345"""
    old = gpu_node(H100, version="0.5.4")
    planned = plan(old, "alias", "--model", model(), HF_HUB_OFFLINE=1)
    assert f"if {model()} is the model" in planned.said("args.model")
    assert "is the model" not in plan(old, model(), "--model", model()).said("args.model")
