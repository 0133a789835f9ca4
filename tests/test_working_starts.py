"""Published starts that work must go on working."""

import pytest

from lab.working_starts import RECORD, as_text, replay_all

# These take nothing away: vLLM measures `auto`, and threads follow the pod's own quota.
HARMLESS = ("--max-model-len auto", "OMP_NUM_THREADS=")
# This recipe names no release. On the one that we plan it for, its 1,024 sequences need more blocks
# of recurrent state than fit, and the cap is above the requests that its cache can run at once.
CAPPED = "rec-nemotron-3-nano-30b-a3b-bf16-h100"


@pytest.fixture(scope="module")
def replays():
    return replay_all()


@pytest.fixture(scope="module")
def vllm(replays):
    return [replayed for replayed in replays if replayed.row["engine"] == "vllm"]


def test_each_start_gets_what_is_recorded(replays):
    """After a change that is meant, run `python -m lab.working_starts` and review the diff."""
    assert as_text(replays).splitlines() == RECORD.read_text().splitlines()


def test_none_is_refused(replays):
    assert [str(replayed) for replayed in replays if replayed.plan.refused] == []


def test_no_vllm_start_gets_a_worse_setting(vllm):
    def is_worse(replayed):
        allowed = (*HARMLESS, "--max-num-seqs ") if replayed.row["id"] == CAPPED else HARMLESS
        return replayed.changed or not all(new.startswith(allowed) for new in replayed.added)

    assert [str(replayed) for replayed in vllm if is_worse(replayed)] == []


def test_no_llama_server_start_gets_a_placement_or_a_context(replays):
    ours = [replayed for replayed in replays if replayed.row["engine"] == "llama-server"]
    added = {new.split()[0] for replayed in ours for new in replayed.added}
    assert ours
    assert added <= {"--threads", "--load-mode", "-fa", "--flash-attn"}


def test_few_vllm_starts_warn(vllm):
    warned = [str(replayed) for replayed in vllm if replayed.warnings]
    assert len(warned) <= 0.03 * len(vllm), warned


def test_starts_on_amd_are_sized(vllm):
    amd = [replayed for replayed in vllm if replayed.row["gpu"]["vendor"] == "amd"]
    assert amd
    assert [str(replayed) for replayed in amd if replayed.plan.memory is None] == []
