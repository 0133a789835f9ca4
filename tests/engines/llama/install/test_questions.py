"""Test the questions that are put to llama-server to confirm a suspected problem."""

import pytest

from lab.models import sparse_gguf
from support.planning import SERIOUS, described_here, llama_pod, plan


@pytest.mark.parametrize(
    ("tools", "warns"), [("get_datetime", True), ("read_file,get_info", False)]
)
def test_a_tool_that_the_build_does_not_list_warns(tools, warns, tmp_path):
    """The failure was reported in ggml-org/llama.cpp#27384."""
    program = tmp_path / "llama-server"
    usage = "available tools: read_file,\n   get_info\n   note: x"
    program.write_text(f'#!/bin/sh\n[ "$*" = --help ] && echo "{usage}"')
    program.chmod(0o755)
    words = (program, "-m", sparse_gguf("qwen3-0.6b"), "--tools", tools)
    planned = plan(llama_pod("32Gi"), *words, source=described_here, PATH=tmp_path)
    assert planned.codes(*SERIOUS) == ["args.no-such-name"] * warns
