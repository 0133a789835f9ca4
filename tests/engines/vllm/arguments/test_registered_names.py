"""Test the names of parsers, which vLLM 0.32 checks in its validate_api_server_args."""

import pytest

from support.cards import H100
from support.models import model
from support.planning import gpu_node, plan
from support.vllm_arguments import LISTS, NODE_WITH_LISTS

MISSPELT = ("--enable-auto-tool-choice", "--tool-call-parser", "hermez")


def test_a_misspelt_parser_is_refused_with_the_nearest_name_and_the_others():
    said = plan(NODE_WITH_LISTS, model(), *MISSPELT).refusal("args.no-such-name")
    assert "--tool-call-parser hermes" in said
    assert "llama3_json" in said


def test_a_name_is_not_judged_where_the_installs_parsers_are_unknown():
    assert "args.no-such-name" not in plan(gpu_node(H100), model(), *MISSPELT).codes()


@pytest.mark.parametrize(
    ("install", "flags"),
    [({"general_plugins": ["acme"]}, []), ({}, ["--headless"]), ({}, ["--api-server-count", 0])],
    ids=["a plugin may register it", "headless", "no API server"],
)
def test_a_name_that_may_exist_or_never_be_looked_up_only_warns(install, flags):
    planned = plan(gpu_node(H100, **LISTS | install), model(), *MISSPELT, *flags)
    assert "args.no-such-name" in planned.codes("warning")
    assert not planned.refused
