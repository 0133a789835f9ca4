"""Our estimates, and the sizes that we set from them, against what vLLM logged on real GPUs."""

from dataclasses import astuple

import pytest

import fit_gpu_memory
from entrypoint.engines.vllm.gpu.overhead import FITTED
from entrypoint.util.units import GIB
from fit_gpu_memory import CARDS, OLDER, UNIFIED, median_and_90th
from lab.gpu_logs import json_lines, logged_starts
from lab.working_starts import replay
from support.models import model
from support.planning import gpu, gpu_node, plan

LOGGED = {start.row["id"]: start for start in logged_starts()}
MOST_MEDIAN_ERROR = {CARDS: 0.5, UNIFIED: 1.0}  # GiB
H100 = {"name": "NVIDIA H100 80GB HBM3", "capability": "9.0", "total_gib": 79.18}
RTX_PRO = {"name": "NVIDIA RTX PRO 6000 Blackwell", "capability": "12.0", "total_gib": 94.97}


@pytest.fixture(scope="module")
def cases():
    return fit_gpu_memory.load()


@pytest.fixture(scope="module")
def predictions(cases):
    return fit_gpu_memory.cross_validate(cases)


def test_the_constants_are_what_the_script_fits(cases):
    assert astuple(fit_gpu_memory.fit(cases)) == pytest.approx(astuple(FITTED), rel=0.02)


@pytest.mark.parametrize("error", ["error", "error_with_our_weights"])
@pytest.mark.parametrize("kind", [CARDS, UNIFIED])
def test_the_cross_validated_error_is_small(predictions, kind, error):
    median, _ = median_and_90th([getattr(one, error) for one in predictions[kind]])
    assert median <= MOST_MEDIAN_ERROR[kind]


def test_the_older_logs_keep_their_accuracy(predictions):
    median, high = median_and_90th([one.error for one in predictions[OLDER]])
    assert median <= 0.40
    assert high <= 1.03


@pytest.mark.parametrize("kind", [CARDS, UNIFIED])
def test_the_whole_plan_is_near_the_log_and_changes_nothing(kind):
    starts = [start for start in LOGGED.values() if start.unified == (kind == UNIFIED)]
    replays = [replay(start.row, start.shape) for start in starts]
    errors = [one.plan.memory.kv_cache / GIB - one.row["logged"]["kv_gib"] for one in replays]
    assert median_and_90th(errors)[0] <= MOST_MEDIAN_ERROR[kind]
    assert [str(one) for one in replays if str(one) != f"{one.row['id']}: launch"] == []


@pytest.mark.parametrize("name", ["log35-gpt-oss-20b", "log8-gemma-4-26b-a4b-it"])
def test_what_vllm_adds_to_the_checkpoint_is_counted(name):
    """Padded experts add 0.9 GiB to the first, and rotary tables add 0.4 to the second."""
    start = LOGGED[name]
    planned = replay(start.row, start.shape).plan.memory
    loaded = planned.weights + planned.overheads["tables and padding"]
    assert loaded / GIB == pytest.approx(start.weights_gib, abs=0.1)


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
        (H100, "0.23.0", 28.75, 0.95, 856),
        (H100, "0.31.0", 28.75, 0.5, 126),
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


@pytest.mark.parametrize(
    ("name", "version", "env", "is_counted"),
    [
        ("llama-8b", "0.19.1", {}, False),
        ("llama-8b", "0.21.0", {}, True),
        ("llama-8b", "0.21.0", {"VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS": 0}, False),
        ("llama-8b", "0.27.1", {}, False),
        ("llama-8b", "0.27.1", {"VLLM_USE_V2_MODEL_RUNNER": 0}, True),
        ("hybrid-9b", "0.27.1", {}, True),
        ("llama-8b", "0.29.0", {}, True),
    ],
)
def test_graphs_are_counted_where_that_release_counts_them(name, version, env, is_counted):
    planned = plan(gpu_node(gpu("48Gi"), version=version), model(name), **env)
    assert (planned.memory.overheads["CUDA graphs"] > 0) == is_counted
