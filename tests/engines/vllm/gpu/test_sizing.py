"""Test the context and the sequences that are chosen on a GPU."""

import re

import pytest

from lab.gpu_logs import json_lines
from lab.working_starts import replay
from support.cards import NAMED_H100
from support.cases import CASES
from support.families import vllms, write_family
from support.logged_starts import LOGGED
from support.models import model
from support.planning import gpu, gpu_node, plan

LOGGED_H100 = {"name": "NVIDIA H100 80GB HBM3", "capability": "9.0", "total_gib": 79.18}
RTX_PRO = {"name": "NVIDIA RTX PRO 6000 Blackwell", "capability": "12.0", "total_gib": 94.97}


def test_a_gpu_keeps_a_margin_for_our_error(tmp_path):
    """Without `auto`, the launcher chooses the context, and vLLM may find less memory."""
    folder = write_family(tmp_path, "llama")
    planned = plan(gpu_node(gpu(), version="0.10.2"), folder)
    token_bytes = vllms("llama")["request_bytes"] // vllms("llama")["length"]
    chosen = int(planned.value("--max-model-len")) * token_bytes
    assert planned.memory.kv_cache - chosen == pytest.approx(2**30, rel=0.1)


def test_an_old_vllm_gets_a_context_that_fits_and_the_arithmetic():
    planned = plan((CASES / "a10g.yaml").read_text(), model("mistral-7b"))
    assert planned.argv[:4] == ("python3", "-m", "vllm.entrypoints.openai.api_server", "--model")
    # 16,864 tokens fitted beside a profile run of 32,768, and a shorter run leaves more.
    assert 16_384 <= int(planned.value("--max-model-len")) <= 26_000
    assert re.search("weights 13.49 GiB - overhead .* KV cache .*131,072", planned.said("memory"))


def test_a_newer_vllm_measures_the_context_itself():
    assert plan(gpu_node(gpu()), model("llama-8b")).value("--max-model-len") == "auto"
    assert plan(gpu_node(NAMED_H100), model("llama-8b")).value("--max-model-len") is None


def test_a_hybrid_gets_no_more_sequences_than_it_has_state_for():
    planned = plan(gpu_node(gpu("24Gi")), model("hybrid-9b"))
    assert 1 <= int(planned.value("--max-num-seqs")) < 256
    pinned = plan(gpu_node(gpu("24Gi")), model("hybrid-9b"), "--max-num-seqs", 1024)
    assert "sequences.sized" in pinned.codes("warning")


@pytest.mark.parametrize(
    "flags", [("--nnodes", 2, "-pp", 2), ("--kv-transfer-config", '{"kv_connector":"Nixl"}')]
)
def test_pods_that_must_agree_get_warnings_instead_of_choices(flags):
    node = gpu_node(gpu("18Gi", "7.5"), version="0.27.1")
    planned = plan(node, model("llama-8b"), *flags, "--dtype", "bfloat16")
    assert planned.argv[3:] == (*map(str, flags), "--dtype", "bfloat16")
    assert {"dtype.gpu", "context.sized"} <= set(planned.codes("warning"))


def without(flags, args):
    return [word for n, word in enumerate(args) if word not in flags and args[n - 1] not in flags]


@pytest.mark.parametrize("fraction", [0.82, 0.86, 0.9, 0.94, 0.98])
@pytest.mark.parametrize(
    ("name", "logged_fraction"),
    [
        ("log1-qwen3-30b-a3b-instruct-2507", 0.9),
        ("log33-qwen3-coder-30b-a3b-instruct-gptq-4bit", 0.9),
        ("log37-meta-llama-3.1-8b-instruct", 0.95),
        ("log52-meta-llama-3.1-8b-instruct", 0.92),
    ],
)
def test_a_context_that_we_set_fits_the_logged_cache(name, logged_fraction, fraction):
    """These releases lack `auto`. Another fraction moves the cache by that share of the card."""
    start = LOGGED[name]
    kv_gib = start.kv_gib + (fraction - logged_fraction) * start.total_gib
    tokens = start.row["logged"]["tokens"] * kv_gib / start.kv_gib
    args = without(("--max-model-len", "--gpu-memory-utilization"), start.args)
    row = start.row | {"args": [*args, "--gpu-memory-utilization", str(fraction)]}
    (added,) = replay(row, start.shape).added
    flag, length = added.split()
    assert flag == "--max-model-len"
    assert 0.4 * tokens <= int(length) <= tokens


def hybrid(card, version, weights_gib, *args):
    """Replay a 27B Qwen hybrid, which is quantised unless it has the 51.75 GiB of BF16."""
    name = "Qwen/Qwen3.6-27B" if weights_gib > 50 else "Qwen/Qwen3.6-27B-FP8"
    shape = next(one for one in json_lines("working_shapes.jsonl") if one["model"] == name)
    row = {"id": name, "engine": "vllm", "version": version, "weights_gib": weights_gib, "env": {}}
    card = card | {"count": 1, "vendor": "nvidia"}
    return replay(row | {"gpu": card, "args": list(map(str, args))}, shape)


def sequences_set(replayed):
    counts = [int(new.split()[1]) for new in replayed.added if new.startswith("--max-num-seqs ")]
    return counts[0] if counts else None


# Each of these starts failed on its default of 1,024 sequences, and vLLM named the blocks it had.
# The first three, on a build near 0.27, are from https://github.com/vllm-project/recipes/pull/831.
# The fourth is from pull request 551 there, and has the release of that date, which is a guess.
# The last is from a public set-up log.
@pytest.mark.parametrize(
    ("card", "version", "weights_gib", "fraction", "blocks"),
    [
        (RTX_PRO, "0.27.1", 28.75, 0.92, 939),
        (RTX_PRO, "0.27.1", 24.57, 0.92, 1011),
        (RTX_PRO, "0.27.1", 51.75, 0.95, 556),
        (LOGGED_H100, "0.23.0", 28.75, 0.95, 856),
        (LOGGED_H100, "0.31.0", 28.75, 0.5, 126),
    ],
)
def test_a_hybrid_gets_sequences_that_its_reported_blocks_serve(
    card, version, weights_gib, fraction, blocks
):
    replayed = hybrid(card, version, weights_gib, "--gpu-memory-utilization", fraction)
    # A request takes at least four blocks, so a quarter of them holds no request back.
    assert blocks // 4 <= sequences_set(replayed) <= blocks
    assert not replayed.plan.refused


def test_a_build_that_we_cannot_date_is_warned_of_a_close_count():
    replayed = hybrid(RTX_PRO, "0.1.dev19754+g3a0914114", 28.75, "--gpu-memory-utilization", 0.92)
    (finding,) = (one for one in replayed.plan.findings if one.code == "sequences.sized")
    assert finding.level == "warning"
    assert finding.fix.actions[0].value <= 939


@pytest.mark.parametrize(
    "args",
    [
        ("--max-num-seqs", 939),
        ("--compilation-config", '{"cudagraph_mode":"PIECEWISE"}'),
        ("--num-gpu-blocks-override", 1024),
    ],
)
def test_a_hybrid_that_starts_as_it_is_keeps_its_sequences(args):
    replayed = hybrid(RTX_PRO, "0.27.1", 28.75, *args)
    assert (sequences_set(replayed), replayed.warnings) == (None, [])


def test_a_hybrid_with_stated_blocks_gets_as_many_sequences():
    replayed = hybrid(RTX_PRO, "0.27.1", 28.75, "--num-gpu-blocks-override", 939)
    assert sequences_set(replayed) == 939


def test_an_eager_hybrid_keeps_its_sequences():
    planned = plan(gpu_node(gpu("24Gi")), model("hybrid-9b"), "--enforce-eager")
    assert "sequences.sized" not in planned.codes()
