"""Test the batch size and the media cache that keep requests within a CPU pod."""

import pytest

from entrypoint.util.units import GIB
from support.cpu_peaks import on_avx2
from support.models import model
from support.option_names import BATCH, DYNAMO, MEDIA_CACHE
from support.planning import plan, vllm_pod


@pytest.mark.parametrize("memory", ["2.5Gi", "3.5Gi", "5.5Gi", "6Gi"])
def test_a_plan_of_a_plan_changes_nothing(vision, memory):
    first = on_avx2(memory, vision)
    second = on_avx2(memory, *first.argv, **first.env_set)
    assert (second.argv, second.env_set) == (first.argv, {})


def test_defaults_that_fit_stay(vision):
    planned = on_avx2("32Gi", vision)
    assert (planned.value(BATCH), planned.value(MEDIA_CACHE)) == (None, None)
    assert DYNAMO not in planned.env_set


def test_logprobs_do_not_shorten_the_batch_beside_the_users_own_cache():
    planned = on_avx2("2.5Gi", model(), "--kv-cache-memory-bytes", "300M", "--dtype", "bfloat16")
    assert (planned.value(BATCH), DYNAMO in planned.env_set) == (None, False)
    assert "memory.logprobs" in planned.codes("info")


def test_the_users_sizes_stay_and_are_counted(vision):
    planned = on_avx2("6Gi", vision, BATCH, 4096, MEDIA_CACHE, 2, **{DYNAMO: 0})
    assert (planned.value(BATCH), planned.value(MEDIA_CACHE)) == ("4096", "2")
    assert DYNAMO not in planned.env_set
    assert planned.memory.overheads["media cache"] == 4 * GIB
    assert "memory.tight" in planned.codes("warning")


@pytest.mark.parametrize(
    ("version", "words"),
    [
        ("0.9.1", ("--disable-mm-preprocessor-cache",)),
        ("0.10.1", (MEDIA_CACHE, "0")),
        ("0.7.3", ()),
    ],
)
def test_each_version_gets_its_own_cap_on_the_media_cache(vision, version, words):
    planned = plan(vllm_pod("6Gi", version=version), vision)
    changes = [c.words for f in planned.findings if f.code == "media.cache" for c in f.changes]
    assert changes == ([words] if words else [])


@pytest.mark.parametrize(
    "flags",
    [
        "--no-enable-chunked-prefill",
        "--runner pooling",
        "--max-num-seqs 2000",
        '--speculative-config {"method":"ngram"}',
    ],
)
def test_the_batch_stays_where_vllm_might_reject_a_shorter_one(flags):
    assert on_avx2("2Gi", model()).value(BATCH) == "256"
    assert on_avx2("2Gi", model(), *flags.split()).value(BATCH) is None


@pytest.mark.parametrize(("name", "memory"), [("gemma-4b", "12Gi"), ("deepseek", "34Gi")])
def test_the_batch_stays_for_models_that_need_it(name, memory):
    assert on_avx2(memory, model(name)).value(BATCH) is None
