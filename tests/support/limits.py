"""Measure the memory that a reader takes before it refuses oversized input."""

import tracemalloc

import pytest

from entrypoint.core.finding import Refusal


def peak_of_refusal(read):
    tracemalloc.start()
    try:
        with pytest.raises(Refusal) as refusal:
            read()
        assert refusal.value.finding.code == "model.limit"
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
