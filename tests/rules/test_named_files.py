"""Test the files that flags and variables name."""

import pytest

from support.llama_plans import plan_with_flags
from support.planning import described_here


def test_a_variable_that_names_no_file_is_named():
    refused = plan_with_flags("", source=described_here, LLAMA_ARG_CHAT_TEMPLATE_FILE="/absent")
    assert "LLAMA_ARG_CHAT_TEMPLATE_FILE names /absent" in refused.refusal("args.path")


@pytest.mark.parametrize("flags", ["--lora /absent.gguf", "--lora-scaled /absent.gguf:0.5"])
def test_an_adapter_that_may_arrive_during_the_load_only_warns(flags):
    started = plan_with_flags(flags, source=described_here)
    assert (started.refused, started.codes("warning")) == (False, ["args.path"])
