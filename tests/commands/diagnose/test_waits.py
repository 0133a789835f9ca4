"""A log that ends while a start waits may show a hang, and the watcher's lines say if it does."""

import json

import pytest

from entrypoint.commands.diagnose.diagnosis import diagnose
from support.diagnosing import HEALTHY, KV, OK, cause_of, findings_of, text_of, vllm_lines


def info(*texts, **process):
    return vllm_lines("INFO", *texts, **process)


EXEC = "[preflight] exec: vllm serve /m\n"
BEGUN = EXEC + info("non-default args: {}", "Initializing a V1 LLM engine (v0.32.0)")
NCCL = info("vLLM is using nccl==2.27.3")
NOTICE = "No available shared memory broadcast block found in 60 seconds."
BAR = "Loading safetensors checkpoint shards: {:3}% Completed | 0/4 [00:00<?, ?it/s]\n\n".format
HUB = info("Starting to load model org/name...", "Using FLASH_ATTN backend.")
HANGS = {
    "nccl": NCCL + "n:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P\n",
    "workers": info(*[NOTICE] * 4),
    "loading": BAR(0) + info("Using FLASH_ATTN backend.", *[NOTICE] * 4),
    "download": HUB,
    "peers": info("Waiting for creating a placement group of specs for 70 seconds."),
    "warm-up": "0.09.000.000 W common_init_from_params: warming up the model with an empty run\n",
}
NOISE = vllm_lines("DEBUG", "Waiting for 1 local, 0 remote core engine proc(s) to start.")


@pytest.mark.parametrize("kind", HANGS)
def test_a_hang_is_named_with_its_doubt(kind):
    log = BEGUN + HANGS[kind] + NOISE
    finding = cause_of(log)
    assert (finding.code, finding.level) == (f"crash.hang-{kind}", "warning")
    assert ("slow start" in finding.message, "OOM" in text_of(log)) == (True, False)


@pytest.mark.parametrize("kind", HANGS)
def test_a_start_that_served_is_no_hang(kind):
    assert findings_of(BEGUN + HANGS[kind] + HEALTHY) == ()
    assert findings_of(HEALTHY + HANGS[kind]) == ()
    assert findings_of(OK + HANGS[kind]) == ()


@pytest.mark.parametrize(
    "end",
    [
        NCCL + info("rank 0 in world size 2 is assigned as DP rank 0"),
        info(*[NOTICE] * 3),
        "".join(info(NOTICE, process=f"EngineCore pid={pid}") for pid in range(4)),
        info(*[NOTICE] * 4, "torch.compile takes 300 s in total"),
        BAR(0) + BAR(4),
        HUB + info("Time spent downloading weights for org/name: 9 seconds"),
        info("Starting to load model /mnt/models..."),
        info("world_size=1 rank=0 local_rank=0 distributed_init_method=tcp://a:1 backend=nccl"),
        HUB + "[preflight] start.progress: downloading, 1 GiB of 9 GiB\n",
    ],
)
def test_a_start_that_moves_is_no_hang(end):
    assert findings_of(BEGUN + end) == ()
    assert "cannot tell a hang from a slow start" in text_of(BEGUN + end)


def test_each_pod_waits_alone():
    first, second = "[pod/a/s] ", "[pod/b/s] "
    log = first + NCCL + second + NCCL + second + info("rank 0 in world size 2")
    assert cause_of(log).message.startswith("pod/a/s: ")


def test_an_error_wins_over_a_wait_but_a_complaint_before_it_does_not():
    assert cause_of(BEGUN + "FrobError: askew\n" + HANGS["workers"]).code == "crash.unknown"
    assert cause_of(BEGUN + "frob: could not load a plugin\n" + NCCL).code == "crash.hang-nccl"
    assert diagnose([NCCL.encode()], has_failed=True).findings == ()


def test_a_crash_loop_is_not_a_hang_unless_the_engine_keeps_saying_that_it_waits():
    assert cause_of(KV + BEGUN + NCCL).code == "crash.kv-cache"
    assert cause_of(KV + BEGUN + HANGS["workers"]).code == "crash.hang-workers"


@pytest.mark.parametrize(
    ("end", "code"), [("KeyboardInterrupt: terminated", "stopped"), ("Killed", "killed")]
)
def test_a_start_that_was_ended_in_a_wait_may_have_hung(end, code):
    finding = cause_of(f"{BEGUN}{NCCL}Traceback (most recent call last):\n    wait()\n{end}\n")
    assert finding.code == f"crash.{code}"
    assert str(finding.fix).startswith("if it hung, set `NCCL_P2P_DISABLE=1`")


def as_text(code, level, message, fix=None):
    mark = "WARNING " if level == "warning" else ""
    return f"[preflight] {mark}{code}: {message}" + (f". Fix: {fix}\n" if fix else "\n")


def as_json(code, level, message, fix=None):
    record = {"code": code, "level": level, "message": message, "fix": fix, "event": "preflight"}
    return f"{json.dumps(record)}\n"


@pytest.mark.parametrize("line", [as_text, as_json])
def test_the_watchers_report_is_the_cause(line):
    stalled = BEGUN + NCCL + line("start.stalled", "warning", "it waits for a lock", "free it")
    stopped = line("start.stopped", "warning", "it was stopped while loading", "allow more time")
    finding = cause_of(stalled + line("start.progress", "info", "loading"))
    assert (finding.code, finding.message) == ("start.stalled", "it waits for a lock")
    assert (finding.level, str(finding.fix)) == ("warning", "free it")
    assert cause_of(stalled + stopped + "KeyboardInterrupt: terminated\n").code == "start.stopped"
    assert findings_of(stalled + line("start.progress", "info", "the start moves again")) == ()
    assert findings_of(stalled + line("start.ready", "info", "it took 9 s")) == ()
    assert findings_of(HEALTHY + stopped) == ()
    assert cause_of(stalled + EXEC + KV).code == "crash.kv-cache"
    assert "A later start" in cause_of(stalled + EXEC + HEALTHY).message
