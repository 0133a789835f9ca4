"""How the host's memory is shared out."""

import shutil
import tempfile
from pathlib import Path

import pytest

from entrypoint.util.units import GIB, MIB
from lab.models import sparse_gguf, sparse_projector
from lab.sparse_gguf import SHAPES, metadata, tensors, write_sparse
from support.llama import sized
from support.planning import llama_pod, plan

QWEN_TOKEN = 896 * MIB // 8192  # as the server logs it


@pytest.mark.parametrize(("shape", "memory"), [("qwen3-0.6b", "12Gi"), ("llama-3.1-8b", "28Gi")])
def test_a_roomy_pod_keeps_the_defaults_and_has_only_its_cache_capped(shape, memory):
    planned = sized(shape, memory)
    assert planned.codes("change") == ["threads.sized", "cache.prompt"]
    assert int(planned.value("--cache-ram")) > 4096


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


@pytest.mark.parametrize("version", [11669, 9222])
@pytest.mark.parametrize("mib", range(1024, 9216, 896))
def test_memory_never_lies_idle_with_the_cache_off(mib, version):
    planned = sized("qwen3-0.6b", f"{mib}Mi", version=version)
    assert planned.value("--cache-ram") != "0" or planned.memory.total > 0.85 * mib * MIB


def test_only_an_older_builds_cache_overshoots_by_an_entry():
    def peak(version, cap):
        planned = sized("qwen3-0.6b", "64Gi", "-c", 4096, "-cram", cap, version=version)
        return planned.memory.overheads["prompt cache"]

    assert peak(11669, 1024) == 1024 * MIB
    assert peak(9222, 1024) == 1024 * MIB + 4096 * QWEN_TOKEN
    assert peak(9222, 1) == 2 * 4096 * QWEN_TOKEN


def test_the_minimum_context_comes_before_a_second_slot():
    planned = sized("qwen3-0.6b", "1536Mi", PREFLIGHT_MIN_CONTEXT=8192)
    assert (planned.value("--parallel"), planned.memory.context) == ("1", 8192)


def test_the_users_idle_slot_setting_stands():
    assert "--no-cache-idle-slots" not in sized("gemma-3-1b", "1280Mi", "--cache-idle-slots").argv


def test_repacking_is_turned_off_only_where_nothing_else_lets_it_run():
    assert "--no-repack" in sized("llama-3.1-8b", "3Gi").argv
    assert "--no-repack" not in sized("llama-3.1-8b", "4608Mi").argv
    without_avx2 = llama_pod("3Gi", cpu={"visible": 2, "flags": ["sse4_2"]})
    assert "--no-repack" not in plan(without_avx2, "-m", sparse_gguf("llama-3.1-8b")).argv


@pytest.mark.parametrize(
    ("flags", "version"), [("--repack", 11669), ("-lm mmap+mlock", 11669), ("--mlock", 9222)]
)
def test_weights_that_may_be_resident_warn_of_a_kill(flags, version):
    planned = sized("llama-3.1-8b", "3Gi", *flags.split(), version=version)
    assert "may be killed" in planned.said("memory.tight")
    assert not planned.refused


@pytest.mark.parametrize(
    ("flags", "version"), [("-lm none", 11669), ("-lm dio", 11669), ("--no-mmap", 9222)]
)
def test_unmapped_weights_above_the_limit_are_refused(flags, version):
    assert sized("llama-3.1-8b", "3Gi", *flags.split(), version=version).refusal("memory.kv-cache")


def test_a_model_on_a_tmpfs_is_counted_once(require):
    on_disk = sparse_gguf("gemma2")
    size, free = on_disk.stat().st_size, shutil.disk_usage("/dev/shm").free
    require(free < MIB and "needs a MiB of /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        copy = Path(folder, "m.gguf")
        with on_disk.open("rb") as source, copy.open("wb") as target:
            target.write(source.read(MIB // 2))  # the header; the rest is a hole
            target.truncate(size)
        pod = llama_pod("512Mi")
        expected = plan(pod, "-m", on_disk).memory.context
        pod["memory"]["used"] = size
        assert plan(pod, "-m", copy).memory.context == pytest.approx(expected, abs=256)
        assert plan(pod, "-m", on_disk).memory.context < expected - 256


def test_smolvlms_projector_costs_about_the_150_mib_that_it_used():
    alone = sized("gemma2", GIB, "-c", 4096).memory
    both = sized("gemma2", GIB, "-c", 4096, "--mmproj", sparse_projector("smolvlm")).memory
    cost = both.overheads["compute"] - alone.overheads["compute"]
    assert cost == pytest.approx(150 * MIB, rel=0.1)


def written_as(architecture, folder, **keys):
    shape, path = SHAPES["qwen3-0.6b"], folder / "m.gguf"
    header = {
        key.replace("qwen3.", f"{architecture}."): value
        for key, value in metadata("m", shape).items()
        if not key.startswith("tokenizer.ggml")
    }
    header |= {f"{architecture}.{key}": value for key, value in keys.items()}
    write_sparse(path, header | {"general.architecture": architecture}, list(tensors(shape)))
    return path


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


@pytest.mark.parametrize(
    ("architecture", "keys", "share"),
    [
        ("afmoe", {"attention.sliding_window": 512}, (7 + 21 / 32) / 28),
        ("laguna", {"attention.sliding_window": 512}, (7 + 21 / 32) / 28),
        ("plamo3", {"attention.sliding_window": 512}, (3 + 25 / 32) / 28),
        ("minimax-m3", {"attention.indexer.key_length": 128}, (2048 + 128) / 2048),
    ],
)
def test_windows_and_indexers_count_in_an_estimate(architecture, keys, share, tmp_path):
    model = written_as(architecture, tmp_path, **keys)
    planned = plan(llama_pod(), "-m", model, "-c", 32768, "-np", 1)
    assert planned.memory.kv_cache == pytest.approx(share * 32768 * QWEN_TOKEN)
