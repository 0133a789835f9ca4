"""A log of several pods, or of any size, is diagnosed."""

import itertools
import tracemalloc

from entrypoint.commands.diagnose.diagnosis import diagnose
from entrypoint.commands.diagnose.log_blocks import BLOCK
from entrypoint.util.units import MIB
from support.diagnosing import HEALTHY, KV, OK, SCARES, cause_of, findings_of, log_of


def test_each_pod_is_judged_alone():
    logs = {"chat-0": KV, "chat-1": HEALTHY, "chat-2": log_of("vllm-shm")}
    columns = [[f"[pod/{pod}/s] {line}\n" for line in logs[pod].splitlines()] for pod in logs]
    mixed = "".join(itertools.chain(*itertools.zip_longest(*columns, fillvalue="")))
    found = {finding.message.partition(":")[0]: finding.code for finding in findings_of(mixed)}
    assert found == {"pod/chat-0/s": "crash.kv-cache", "pod/chat-2/s": "crash.shm"}


def test_errors_that_differ_only_in_a_number_keep_their_own_causes():
    line = "[pod/c-{0}/s] E gguf_init: failed to open GGUF file 'm-0000{0}-of-00003.gguf'\n".format
    alone = [cause_of(line(part)).code for part in (1, 2)]
    assert len(set(alone)) == 2
    assert [finding.code for finding in findings_of(line(1) + line(2))] == alone


def test_memory_does_not_grow_with_the_log():
    noise = (OK + SCARES["a request"] + OK).encode() * 500
    endless = itertools.repeat(b"x" * BLOCK, 100)
    blocks = itertools.chain([KV.encode()], itertools.repeat(noise, 10), endless)
    findings_of(KV)  # This loads the signatures.
    tracemalloc.start()
    try:
        (finding,) = diagnose(blocks).findings
        assert (finding.code, tracemalloc.get_traced_memory()[1] < 5 * MIB) == (
            "crash.kv-cache",
            True,
        )
    finally:
        tracemalloc.stop()
