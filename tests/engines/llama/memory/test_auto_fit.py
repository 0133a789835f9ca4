"""Test how llama-server's own --fit is steered and predicted."""

import pytest

from support.llama import offloaded
from support.option_names import PLACEMENT


def expected(planned):
    (numbers,) = (f.numbers for f in planned.findings if f.code == "offload.fit")
    return numbers["layers"], numbers["context"]


@pytest.mark.parametrize("version", [11669, 9222])
@pytest.mark.parametrize("sizes", [["4Gi"], ["6400Mi"], ["80Gi"], ["16Gi", "10Gi"]], ids=str)
@pytest.mark.parametrize("shape", ["llama-3.1-8b", "qwen3-30b-a3b"])
def test_placement_and_context_are_left_to_fit(shape, sizes, version):
    planned = offloaded(shape, *sizes, server={"version": version})
    assert not PLACEMENT & set(planned.argv)
    assert planned.memory.total < planned.memory.limit


def test_the_prediction_is_what_fit_did_for_an_8b_on_6400_mib():
    assert expected(offloaded("llama-3.1-8b", "6400Mi"))[0] == 33


def test_fit_is_predicted_to_cut_the_context_before_layers_and_experts_before_layers():
    layers, context = expected(offloaded("llama-3.1-8b", "4Gi"))
    assert (layers < 33, context) == (True, 4096)
    assert expected(offloaded("qwen3-30b-a3b", "12Gi")) == (49, 4096)


def test_fit_is_steered_by_its_own_flags():
    settings = {"PREFLIGHT_MIN_CONTEXT": 32768, "PREFLIGHT_GPU_MEMORY": "8Gi"}
    planned = offloaded("llama-3.1-8b", "24Gi", **settings)
    assert planned.value("--fit-ctx") == "32768"
    assert 16 * 1024 <= int(planned.value("--fit-target")) <= 17 * 1024
    assert not PLACEMENT & set(planned.argv)
    own = offloaded("llama-3.1-8b", "24Gi", flags=["-fitc", 65536, "-fitt", 99], **settings)
    assert "offload.steered" not in own.codes()
