"""Test the preloading of tcmalloc."""

import pytest

from support.models import model
from support.planning import plan, vllm_pod


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "/t/libtcmalloc.so"),
        ("/iomp.so", "/t/libtcmalloc.so:/iomp.so"),
        ("/libjemalloc.so", None),
    ],
)
def test_tcmalloc_is_preloaded_once(before, after):
    planned = plan(vllm_pod(tcmalloc="/t/libtcmalloc.so"), model(), LD_PRELOAD=before)
    assert planned.env_set.get("LD_PRELOAD") == after
