"""Test thread binding and the number of threads on CPU."""

import pytest

from support.models import model
from support.option_names import BIND
from support.planning import plan, vllm_pod

MULTIPROCESSING = "VLLM_ENABLE_V1_MULTIPROCESSING"


@pytest.mark.parametrize(
    ("binding", "cpu", "version", "kept"),
    [
        ("0-3", {"visible": 4, "affinity": "0-3"}, "0.32.0", True),
        ("8-15", {"visible": 4, "affinity": "0-3"}, "0.32.0", False),
        ("0-3", {"visible": 64, "limit": 4}, "0.32.0", False),
        ("all", {"visible": 4}, "0.32.0", False),
        ("0-3", {"visible": 4}, "0.6.4", False),
    ],
)
def test_a_binding_is_kept_only_where_it_works(binding, cpu, version, kept):
    planned = plan(vllm_pod(version=version, shm="1Gi", cpu=cpu), model(), **{BIND: binding})
    assert (BIND not in planned.env_set) == kept
    assert not (kept and MULTIPROCESSING in planned.env_set)


@pytest.mark.parametrize(("cpus", "threads"), [(0.5, "1"), (1.9, "1"), (4, "4"), (7.65, "6")])
def test_threads_follow_the_quota(cpus, threads):
    assert plan(vllm_pod(cpus=cpus), model()).env_set["OMP_NUM_THREADS"] == threads
