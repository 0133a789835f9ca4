"""Test what makes the size of a llama-server start unknown."""

import pytest

from entrypoint.engines.llama.install.facts import known_flags
from support.llama import offloaded, sized
from support.llama_plans import written_as
from support.option_names import PLACEMENT
from support.planning import llama_pod, plan


@pytest.mark.parametrize(
    "flags",
    [
        "--spec-type draft-mtp",
        "-hfd org/draft -ngld 0",
        "--override-tensor ffn=CPU",
        "--brand-new 3",
        "-sm row",
    ],
)
@pytest.mark.parametrize("own", ["-fit off", "-ngl 99 -c 131072"])
def test_what_makes_the_size_unknown_is_neither_sized_nor_refused(flags, own):
    planned = offloaded("llama-3.1-8b", "6Gi", flags=f"{flags} {own}".split(), memory="6Gi")
    assert (planned.memory, planned.refused) == (None, False)
    assert not PLACEMENT & set(planned.argv)
    assert 0 < int(planned.value("--cache-ram")) < 6144


def test_a_flag_that_the_build_lists_and_we_never_saw_makes_the_size_unknown():
    server = {"flags": [*known_flags(), "--n-cpu-attention | N |  |"]}
    flags = ["-ngl", 99, "-c", 512, "--n-cpu-attention", 8]
    assert offloaded("llama-3.1-8b", "4Gi", flags=flags, server=server).memory is None


@pytest.mark.parametrize(
    "architecture",
    [
        *("deepseek32", "glm-dsa", "minimax-m3", "deepseek4", "minimax-01"),
        *("afmoe", "laguna", "plamo3", "smallthinker", "next-years"),
    ],
)
def test_only_a_verified_architecture_is_refused_for_size(architecture, tmp_path):
    def planned(name):
        return plan(llama_pod("2Gi"), "-m", written_as(name, tmp_path), "-c", 40960)

    assert planned("qwen3").refusal("memory.kv-cache")
    assert planned(architecture).codes("warning", "error") == ["memory.kv-cache"]
    assert not planned(architecture).refused


def test_a_build_newer_than_any_checked_is_not_refused_for_size():
    assert not sized("qwen3-0.6b", "2Gi", "-c", 40960, version=12500).refused


def test_placement_that_is_not_modelled_turns_sizing_off():
    planned = sized("llama-3.2-1b", "2Gi", "-c", 131072, "--rpc", "node:1")
    assert not planned.refused
