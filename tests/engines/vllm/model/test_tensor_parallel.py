"""Test what limits the number of tensor-parallel ranks."""

from support.cards import IDLE_H100
from support.option_names import TP
from support.planning import gpu_node, plan
from support.weights import published


def test_a_tower_is_cut_only_as_far_as_its_heads_divide(tmp_path):
    glm, node = published("glm4v_moe", tmp_path), gpu_node(*[IDLE_H100] * 8)
    assert plan(node, glm).value(TP) == "4"
    assert plan(node, glm, "--mm-encoder-tp-mode", "data").value(TP) == "8"
    assert plan(node, glm, "--language-model-only").value(TP) == "8"
    # Kimi's vision encoder has twelve heads too, but vLLM copies it to every rank.
    assert "parallel.invalid" not in plan(node, published("kimi_k3", tmp_path), "-tp", 8).codes()
