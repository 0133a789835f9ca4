"""LoRA: the slots that vLLM makes, and the ranks of the adapters that a start names."""

import json

import pytest

from lab.oracle import additions
from support.adapters import write_adapter
from support.models import model
from support.planning import gpu, gpu_node, plan, vllm_pod

RANK = "--max-lora-rank"
L4 = gpu_node(gpu(), version="0.32.0")


def serving(*adapters, flags="", machine=L4, **env):
    named = [f"a{n}={path}" for n, path in enumerate(adapters)]
    return plan(machine, model(), "--enable-lora", *flags.split(), "--lora-modules", *named, **env)


def test_slots_are_within_a_tenth_of_what_vllm_allocated(tmp_path):
    recorded = [addition for addition in additions.recorded() if addition.slots]
    ratios = [(one, additions.ratios(one, tmp_path)["slots"]) for one in recorded]
    assert len(ratios) > 100
    assert [(one, x) for one, x in ratios if not 0.9 <= x <= 1.1] == []


def test_slots_come_out_of_the_kv_cache():
    plain = plan(L4, model("llama-8b"), "--max-model-len", 4096).memory
    flags = ("--enable-lora", "--max-loras", 8, RANK, 64)
    planned = plan(L4, model("llama-8b"), "--max-model-len", 4096, *flags)
    allocated = 8 * 4 * 92_356_608  # vLLM's bytes for one slot of rank 16 in this shape
    assert planned.memory.weights - plain.weights == allocated
    assert plain.kv_cache - planned.memory.kv_cache == allocated
    assert "memory.unsized" not in planned.codes()


def test_slots_shorten_the_context_on_cpu():
    def context(*flags):
        return plan(vllm_pod("24Gi"), model("llama-8b"), *flags).memory.context

    assert context("--enable-lora", "--max-loras", 8, RANK, 64) < context() - 15_000
    assert context("--max-loras", 8, RANK, 64) == context("--no-enable-lora") == context()


def test_embeddings_have_slots_only_on_request_in_the_newest_release():
    def weights(version, *flags):
        return plan(
            gpu_node(gpu(), version=version), model(), "--enable-lora", *flags
        ).memory.weights

    asked = weights("0.35.0", "--enable-lora-embedding-modules")
    assert weights("0.35.0") < weights("0.32.0") == asked


def test_the_host_keeps_as_many_adapters_as_it_may(tmp_path):
    adapters = [write_adapter(tmp_path / str(rank), rank) for rank in (4, 8, 16)]

    def kept(flags, **env):
        return serving(*adapters, flags=flags, machine=vllm_pod(), **env).memory.overheads[
            "adapters"
        ]

    each_rank = 30 * 2 * 576 * 2
    assert (kept(""), kept("--max-cpu-loras 9")) == (16 * each_rank, 28 * each_rank)
    assert kept("", VLLM_ALLOW_RUNTIME_LORA_UPDATING="True") > 100 * each_rank


@pytest.mark.parametrize(
    ("rank", "settings", "cap"),
    [(16, {}, None), (17, {}, "32"), (300, {}, "320"), (8, {"rank_pattern": {"q_proj": 64}}, "64")],
)
def test_an_unset_cap_is_raised_to_the_widest_adapter(rank, settings, cap, tmp_path):
    planned = serving(write_adapter(tmp_path / "a", 4), write_adapter(tmp_path, rank, **settings))
    assert (planned.value(RANK), planned.refused) == (cap, False)


def test_an_adapter_is_found_in_each_spelling(tmp_path):
    path = str(write_adapter(tmp_path, 32))
    as_json = ("--lora-modules", json.dumps({"name": "a", "path": path}))
    for flags in (as_json, ("--default-mm-loras", json.dumps({"image": path}))):
        assert plan(L4, model(), "--enable-lora", *flags).value(RANK) == "32"


def test_an_adapter_is_read_from_the_hubs_cache(tmp_path):
    repo = tmp_path / "models--acme--sql"
    write_adapter(repo / "snapshots" / ("a" * 40), 64)
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text("a" * 40)
    assert serving("acme/sql", HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1).value(RANK) == "64"


def test_the_users_cap_stays_and_the_start_is_refused(tmp_path):
    said = serving(write_adapter(tmp_path, 48), flags=f"{RANK} 32").refusal("lora.rank")
    assert f"{tmp_path} has rank 48" in said
    assert f"{RANK} 64" in said


def test_a_rank_beyond_every_cap_is_refused(tmp_path):
    assert "merge it" in serving(write_adapter(tmp_path, 1024)).refusal("lora.rank")


@pytest.mark.parametrize(
    ("version", "rank", "settings"),
    [("0.6.6", 32, {}), ("0.99.0", 32, {}), ("0.31.0", 8, {"rank_pattern": {"q_proj": 32}})],
)
def test_a_start_that_may_serve_only_warns(version, rank, settings, tmp_path):
    adapter, machine = write_adapter(tmp_path, rank, **settings), gpu_node(gpu(), version=version)
    planned = serving(adapter, flags=f"{RANK} 16", machine=machine)
    assert "lora.rank" in planned.codes("warning")
    assert not planned.refused


@pytest.mark.parametrize(("version", "cap", "fix"), [("0.32.0", 24, 32), ("0.7.3", 512, 256)])
def test_a_cap_that_vllm_does_not_take_is_refused(version, cap, fix):
    planned = plan(gpu_node(gpu(), version=version), model(), "--enable-lora", RANK, cap)
    assert f"{RANK} {fix}" in planned.refusal("lora.rank")


@pytest.mark.parametrize("text", ["", "[]", '{"r": "many"}', '{"r": -4}', '{"r": 1e999}'])
def test_an_adapter_that_cannot_be_read_does_not_hide_the_others(text, tmp_path):
    (write_adapter(tmp_path / "bad", 8) / "adapter_config.json").write_text(text)
    planned = serving(tmp_path / "bad", write_adapter(tmp_path / "good", 32))
    assert str(tmp_path / "bad") in planned.said("lora.unread")
    assert planned.value(RANK) == "32"
