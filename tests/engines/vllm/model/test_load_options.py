"""Test the arguments and variables that decide which files a start reads."""

from dataclasses import replace

import pytest

from entrypoint.engines.vllm.model.load_options import loading_of, uses_modelscope
from lab.oracle.compare import draft_of


@pytest.mark.parametrize(
    ("value", "is_on"), [("1", True), (" True ", True), ("yes", False), ("0", False), ("", False)]
)
def test_modelscope_is_turned_on_by_the_values_that_vllm_takes(value, is_on):
    """vLLM 0.32's envs.py strips the value, lowers its case, and takes only 1 and true."""
    assert uses_modelscope(replace(draft_of(""), env={"VLLM_USE_MODELSCOPE": value})) is is_on


@pytest.mark.parametrize(
    ("flags", "is_read"),
    [
        ("", True),
        ("--no-skip-tokenizer-init", True),
        ("--skip-tokenizer-init", False),
        ("--tokenizer org/other", False),
    ],
)
def test_the_models_own_tokenizer_is_read_unless_it_is_skipped_or_replaced(flags, is_read):
    assert loading_of(draft_of(flags)).own_tokenizer is is_read


def test_a_front_end_with_no_local_ranks_loads_no_weights():
    assert loading_of(draft_of("-dp 2")).loads_weights
    assert not loading_of(draft_of("-dp 2 --data-parallel-size-local 0")).loads_weights
