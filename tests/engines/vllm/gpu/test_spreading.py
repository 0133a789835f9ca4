"""Test how a model is spread over GPUs, and what is said of idle or missing ones."""

import pytest

from entrypoint.util.units import GIB
from lab.gpu_logs import shapes
from lab.sparse_checkpoint import make_checkpoint
from support.cards import EIGHT_H100S, IDLE_H100, newest_node
from support.models import model
from support.option_names import TP
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize("env", [{}, {"PREFLIGHT_SKIP": "gpu.allotted"}])
def test_a_model_too_large_for_its_allotment_is_not_spread_over_other_pods_gpus(env):
    planned = plan(gpu_node(*EIGHT_H100S), model("qwen-72b"), NVIDIA_VISIBLE_DEVICES="GPU-c", **env)
    assert planned.refusal("memory.weights")


@pytest.mark.parametrize("version", ["0.26.0", "0.31.0"])
@pytest.mark.parametrize("context", [24576, 25232, 28672])
def test_a_model_that_one_card_may_hold_is_not_spread_into_a_small_shm(version, context, tmp_path):
    """A public log shows that this card holds 25,232 tokens of this model."""
    make_checkpoint(shapes()["Qwen/Qwen3-14B-AWQ"]["config"], tmp_path, int(9.29 * GIB))
    card = gpu("15.47Gi", "12.0", "15.45Gi", name="NVIDIA GeForce RTX 5060 Ti")
    node = gpu_node(card, card, version=version, shm="64Mi")
    planned = plan(node, tmp_path, "--max-model-len", context)
    assert (planned.refused, planned.value(TP)) == (False, None)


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


def test_bitsandbytes_weights_are_spread_in_stages(nf4):
    small = gpu("12Gi")
    planned = plan(gpu_node(small, small), nf4)
    assert planned.value("--pipeline-parallel-size") == "2"
    assert "--tensor-parallel-size" not in planned.argv
    assert "(--pipeline-parallel-size 2)" in plan(gpu_node(small), nf4).refusal("memory.weights")


def test_a_model_that_must_be_spread_takes_every_allotted_gpu():
    planned = plan(newest_node(*[IDLE_H100] * 4), model("qwen-72b"))
    assert (planned.value(TP), planned.memory.context) == ("4", 32768)
    assert "parallel.idle" not in planned.codes()


@pytest.mark.parametrize(
    ("node", "why"),
    [
        (newest_node(*[IDLE_H100] * 4, shm="256Mi"), "/dev/shm"),
        (newest_node(*[IDLE_H100] * 4, memory="12Gi"), "host's memory"),
        (newest_node(IDLE_H100, IDLE_H100, IDLE_H100, gpu("94Gi", "9.0")), "differ"),
        (newest_node(IDLE_H100, IDLE_H100, IDLE_H100), "leaves 1 idle"),
        (
            newest_node(IDLE_H100, IDLE_H100, IDLE_H100, IDLE_H100 | {"free": "60Gi"}),
            "leaves 2 idle",
        ),
    ],
)
def test_it_takes_only_what_it_needs_where_more_might_fail(node, why):
    planned = plan(node, model("qwen-72b"))
    assert (planned.value(TP), planned.refused) == ("2", False)
    assert why in planned.said("parallel.idle")


def test_where_one_gpu_is_enough_the_others_are_only_named():
    planned = plan(gpu_node(*[IDLE_H100] * 4), model("llama-8b"))
    assert planned.argv[3:] == ()
    said = planned.said("parallel.idle")
    assert all(part in said for part in ("3 idle", f"{TP} 4", "--data-parallel-size 4"))


@pytest.mark.parametrize(
    ("name", "flags", "code", "count"),
    [
        ("qwen-72b", (), "memory.weights", 8),
        ("llama-8b", ("--max-model-len", 131072), "memory.kv-cache", 2),
    ],
)
def test_a_refusal_for_size_names_a_number_of_cards_that_would_do(name, flags, code, count):
    assert f"{count} such GPUs" in plan(gpu_node(gpu()), model(name), *flags).refusal(code)
    assert plan(gpu_node(*[gpu()] * count), model(name), *flags).codes("warning", "error") == []
    assert plan(gpu_node(*[gpu()] * (count // 2)), model(name), *flags).refused
