"""Test the repair of values that must be JSON."""

import pytest

from support.cards import H100
from support.models import model
from support.planning import gpu, gpu_node, plan


def test_a_size_in_json_is_not_json_before_vllm_took_one():
    flags = ("--compilation-config", '{"cudagraph_capture_sizes": [1K]}')
    assert plan(gpu_node(gpu(), version="0.19.1"), model(), *flags).refusal("args.invalid")


@pytest.mark.parametrize(("version", "sent"), [("0.10.0", '{"image": 4}'), ("0.9.2", "image=4")])
def test_pairs_become_json_where_the_engine_needs_that(version, sent):
    planned = plan(gpu_node(H100, version=version), model(), "--limit-mm-per-prompt", "image=4")
    assert (planned.value("--limit-mm-per-prompt"), planned.refused) == (sent, False)
