"""Test how the host's memory is shared among context, slots and caches."""

import shutil
import tempfile
from pathlib import Path

import pytest

from entrypoint.util.units import MIB
from lab.models import sparse_gguf
from support.llama import sized
from support.planning import llama_pod, plan


@pytest.mark.parametrize("version", [11669, 9222])
@pytest.mark.parametrize(("shape", "memory"), [("qwen3-0.6b", "12Gi"), ("llama-3.1-8b", "48Gi")])
def test_the_cache_comes_before_the_longest_context(shape, memory, version):
    planned = sized(shape, memory, version=version)
    assert int(planned.value("--cache-ram") or 8192) > 2048
    assert planned.memory.context >= 32768


def test_where_the_bare_server_starts_its_four_slots_stay():
    planned = sized("gemma-3-1b", "1280Mi")
    assert (planned.value("--parallel"), planned.codes("warning")) == (None, [])
    assert planned.memory.context >= 8192
    assert int(planned.value("--cache-ram")) > 0
    assert "--no-cache-idle-slots" in planned.argv


@pytest.mark.parametrize("version", [11669, 9222, 6191])
@pytest.mark.parametrize(
    ("shape", "memory", "context"),
    [("llama-3.2-1b", "2Gi", 8192), ("qwen3-0.6b", "1536Mi", 4096), ("llama-3.1-8b", "8Gi", 8192)],
)
def test_a_tight_pod_keeps_a_useful_context(shape, memory, context, version):
    planned = sized(shape, memory, version=version)
    assert planned.memory.context >= context
    assert planned.memory.total <= planned.memory.limit
    assert version == 6191 or int(planned.value("--parallel")) >= 2


def test_the_minimum_context_comes_before_a_second_slot():
    planned = sized("qwen3-0.6b", "1536Mi", PREFLIGHT_MIN_CONTEXT=8192)
    assert (planned.value("--parallel"), planned.memory.context) == ("1", 8192)


def test_a_model_on_a_tmpfs_is_counted_once(require):
    on_disk = sparse_gguf("gemma2")
    size, free = on_disk.stat().st_size, shutil.disk_usage("/dev/shm").free
    require(free < MIB and "needs a MiB of /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        copy = Path(folder, "m.gguf")
        with on_disk.open("rb") as source, copy.open("wb") as target:
            target.write(source.read(MIB // 2))  # Copy the header. The rest of the file is sparse.
            target.truncate(size)
        pod = llama_pod("512Mi")
        expected = plan(pod, "-m", on_disk).memory.context
        pod["memory"]["used"] = size
        assert plan(pod, "-m", copy).memory.context == pytest.approx(expected, abs=256)
        assert plan(pod, "-m", on_disk).memory.context < expected - 256
