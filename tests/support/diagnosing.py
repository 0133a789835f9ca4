"""Read real logs, make up lines like theirs, and diagnose a log that is given as text."""

import re
from pathlib import Path

from entrypoint.commands.diagnose.command import as_text
from entrypoint.commands.diagnose.diagnosis import diagnose

LOGS = Path(__file__).parents[1] / "commands/diagnose/logs"


def log_of(name):
    return (LOGS / f"{name}.log").read_text()


def findings_of(log):
    return diagnose([log.encode()]).findings


def cause_of(log):
    (finding,) = findings_of(log)
    return finding


def text_of(log):
    """Return what the command prints for the log."""
    return "\n".join(as_text(diagnose([log.encode()])))


OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 150.00 MiB."


def with_error(text, kv_gib):
    """Return a real log with its error replaced by `text`, and with `kv_gib` logged if given.

    The recorded failures have figures but no full logs, so they borrow this one.
    """
    log = re.sub(r"ValueError: To serve.*", text, log_of("vllm-kv"))
    measured = f"INFO 01-05 10:00:00 [gpu_worker.py:298] Available KV cache memory: {kv_gib} GiB\n"
    return re.sub(r"(?m)^(?=.*EngineCore failed to start)", measured if kv_gib else "", log)


KV, HEALTHY = log_of("vllm-kv"), log_of("healthy-vllm")
NOVEL = re.sub(r"ValueError: To serve.*", "FrobError: the frob is askew", KV)
OK = '(APIServer pid=1) INFO:     10.0.0.1:41234 - "GET /health HTTP/1.1" 200 OK\n'


def vllm_lines(level, *texts, process="APIServer pid=1"):
    return "".join(f"({process}) {level} 01-05 10:00:00 [a.py:1] {text}\n" for text in texts)


def traceback(level, error, **process):
    frame = ['  File "/venv/site-packages/vllm/a.py", line 7, in f', "    raise error"]
    return vllm_lines(level, "Traceback (most recent call last):", *frame, error, **process)


SCARES = {
    "a warning": traceback("WARNING", "torch.OutOfMemoryError: CUDA out of memory."),
    "a request": traceback("ERROR", "ValueError: This model's maximum context length is 512"),
    "an adapter": traceback("ERROR", "ValueError: No adapter found for /a"),
    "a prompt": vllm_lines("INFO", "Received request: 'ERROR 01-05 10:00:00 CUDA out of memory'"),
    "nccl": "n:1:1 [0] NCCL INFO libnccl-net.so: cannot open shared object file: No such file\n",
    "llama": "0.01.000.000 E srv send_error: task id = 0, error: request exceeds the context\n",
    "a stop": vllm_lines("INFO", "[shutdown] API server: shutdown triggered")
    + vllm_lines("ERROR", "Engine core proc EngineCore died unexpectedly"),
}
