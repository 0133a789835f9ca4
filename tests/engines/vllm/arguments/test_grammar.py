"""Test that arguments are read as vLLM's parser reads them, in later releases too."""

import pytest

from support.cards import H100_79GI
from support.models import model
from support.planning import gpu, gpu_node, plan, vllm_pod
from support.vllm_arguments import as_asked


@pytest.mark.parametrize("machine", [gpu_node(gpu()), vllm_pod()])
def test_omni_is_left_to_its_own_parser(machine, pipeline):
    as_asked(machine, pipeline, "--omni", "--dtype", "new", "--swap-space", 4, "--sizes", 1, 2)
    as_asked(machine, "--omni", "--model", model("qwen-72b"))


@pytest.mark.parametrize("count", [255, 256, 257, 3000])
@pytest.mark.parametrize("flag", ["--served-model-name", "--cudagraph-capture-sizes", "--new-list"])
def test_a_flag_takes_any_number_of_values(flag, count):
    assert (
        "args.stray" not in as_asked(gpu_node(gpu()), model(), flag, *range(1, count + 1)).codes()
    )


@pytest.mark.parametrize("flags", ["--new-list a b c", "--new-switch --seed 1", "--dtype float8"])
def test_a_later_vllms_flags_and_choices_pass(later, flags):
    as_asked(gpu_node(H100_79GI, **later), model(), *flags.split())


def test_a_later_switch_may_stand_before_the_model(later):
    planned = plan(gpu_node(H100_79GI, **later), "--new-switch", model())
    assert sorted(planned.argv[2:]) == sorted(["--new-switch", str(model())])
    assert (planned.refused, planned.memory.context) == (False, 8192)
