"""Test whether the model is compiled on CPU."""

import pytest

from support.cpu_peaks import on_avx2
from support.models import model
from support.option_names import DYNAMO
from support.planning import plan, vllm_pod


@pytest.mark.parametrize("flags", ["-O3", "--no-enforce-eager", "-cc.mode=3", "-pp 2"])
def test_eager_is_not_added_to_a_choice_of_the_users_or_to_a_pipeline(flags):
    assert "--enforce-eager" not in plan(vllm_pod("8Gi", shm="1Gi"), model(), *flags.split()).argv


def test_a_large_pod_compiles_if_it_can():
    pod = vllm_pod("64Gi", cpus=16)
    assert "--enforce-eager" not in plan(pod, model()).argv
    assert "--enforce-eager" in plan(pod | {"compilers": {"cxx": False}}, model()).argv


def test_an_eager_pipeline_warns():
    planned = plan(vllm_pod("8Gi", shm="1Gi"), model(), "-pp", 2, "--enforce-eager")
    assert "compile.pipeline" in planned.codes("warning")


def test_without_a_compiler_nothing_is_compiled():
    planned = on_avx2("32Gi", model(), pod={"compilers": {"cxx": False}})
    assert planned.env_set[DYNAMO] == "1"
