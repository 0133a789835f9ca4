"""The real engines under the watcher: their crashes, their stops and their logs' readers."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time

import pytest

from entrypoint.commands.diagnose.diagnosis import diagnose
from lab import traffic
from lab.crashes import CRASHES, SMALL, Crash, make
from lab.home import locked
from lab.llama import CURRENT, main_build
from lab.models import CHAT, checkpoint, real_gguf, sparse_gguf
from lab.pod import GIB, Pod
from lab.server import LAUNCHER, free_port, is_healthy, request, running, serving
from lab.vllm import vllm_env, vllm_prefix
from support.llama import llama_env
from support.trees import program
from support.watching import WATCHED, children, eventually

WATCH = {"PREFLIGHT_WATCH": "1"}
STOP_SECONDS = 2


def marked(crash):
    if crash.engine == "llama":
        is_quick = crash.version == CURRENT and crash.name != "context"
        marks = [pytest.mark.llama, *([] if is_quick else [pytest.mark.slow])]
    else:
        marks = [pytest.mark.vllm, pytest.mark.slow]
    return pytest.param(crash, marks=marks, id=str(crash))


@pytest.mark.parametrize("crash", [marked(crash) for crash in CRASHES])
def test_the_cause_of_a_crash_is_the_last_line(crash, pods, current_llama, public_launcher):
    with locked("engine"):
        status, log = make(crash, launcher=public_launcher)
    assert status != 0
    assert log.splitlines()[-1].startswith(f"[preflight] ERROR {crash.code}: "), log


@pytest.mark.llama
def test_llama_servers_output_is_that_of_a_bare_start():
    crash = Crash("llama", "newer", "", "--no-log-timestamps", "newer", version=main_build())
    with locked("engine"):
        bare, watched = make(crash), make(crash, launcher=LAUNCHER)
    lines = [line for line in watched[1].splitlines(True) if not line.startswith("[preflight]")]
    assert (watched[0], "".join(lines)) == bare


@pytest.mark.vllm
@pytest.mark.slow
def test_vllms_output_is_what_it_wrote(tmp_path):
    """Its lines have times in them, so a copy is taken on their way to the watcher."""
    real, copy = vllm_prefix() / "bin/vllm", tmp_path / "copy"
    program(tmp_path / "vllm", f'#!/bin/sh\n{real} "$@" 2>&1 | tee {copy}\n')
    env = vllm_env(**WATCHED, VLLM_ENABLE_V1_MULTIPROCESSING="0")
    env["PATH"] = f"{tmp_path}:{env['PATH']}"
    with serving([LAUNCHER, "vllm", "serve", checkpoint(CHAT), *SMALL.split()], env) as server:
        assert "Paris" in traffic.chat(server)
        eventually(lambda: server.log_file.read_bytes().endswith(copy.read_bytes()))
        assert b"\r" in copy.read_bytes()
        before = server.log_file.read_bytes().partition(copy.read_bytes()[:1000])[0]
        assert all(line.startswith(b"[preflight]") for line in before.splitlines())


def stop_when(said, argv, env, pod):
    port = free_port()
    argv = [LAUNCHER, *argv, "--host", "127.0.0.1", "--port", str(port)]
    with locked("engine"), running(argv, env, port, pod, 240) as server:
        eventually(lambda: said in server.log, 240)
        assert not is_healthy(port)
        (first,) = children(server.process.pid)  # the pod's PID 1
        asked = time.monotonic()
        os.kill(first, signal.SIGTERM)
        status = server.process.wait()
        seconds = time.monotonic() - asked
        print(f"stopped after `{said}` in {seconds:.2f} s, with status {status}")
        assert "crash." not in server.log
    return seconds


@pytest.mark.llama
@pytest.mark.parametrize("said", ["exec:", "loading model"])
def test_llama_server_stops_while_loading(pods, said):
    argv, pod = ["-m", sparse_gguf("llama-3.1-8b")], Pod(12 * GIB, pid_one=True, timed=True)
    assert stop_when(said, argv, llama_env(**WATCH), pod) < STOP_SECONDS


@pytest.mark.vllm
@pytest.mark.parametrize(
    "said",
    [
        "exec:",
        "non-default args",
        pytest.param("LLM engine (v", marks=pytest.mark.slow),
        pytest.param("Loading weights took", marks=pytest.mark.slow),
    ],
)
def test_vllm_stops_while_loading(pods, said):
    pod = Pod(4 * GIB, pid_one=True, timed=True)
    assert stop_when(said, [checkpoint(CHAT)], vllm_env(**WATCH), pod) < STOP_SECONDS


def talkative_llama():
    argv = ["llama-server", "-m", sparse_gguf("qwen2"), "-c", "512", "--verbose"]
    return argv, llama_env(**WATCHED), [("/completion", {"prompt": [5], "n_predict": 8})] * 30


def talkative_vllm():
    """It logs each request's path, so these fill a pipe several times over."""
    argv = ["vllm", "serve", checkpoint(CHAT), *SMALL.split()]
    env = vllm_env(**WATCHED, VLLM_ENABLE_V1_MULTIPROCESSING="0")
    return argv, env, [(f"/v1/models?{'x' * 10_000}", None)] * 30


@contextlib.contextmanager
def logging_to_a_pipe(argv, env):
    port = free_port()
    argv = [*argv, "--host", "127.0.0.1", "--port", str(port)]
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        locked("engine"),
        subprocess.Popen(argv, env=env, start_new_session=True, **pipe) as process,
    ):
        deadline = threading.Timer(400, os.killpg, (process.pid, signal.SIGKILL))
        deadline.start()
        try:
            assert any(re.search(b"listening on|startup complete", line) for line in process.stdout)
            eventually(lambda: is_healthy(port))
            yield process, port
        finally:
            deadline.cancel()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def requests_served(port, requests):
    for served, (path, body) in enumerate(requests):
        try:
            request(port, path, body, timeout=3)
        except OSError:
            return served
    return len(requests)


@pytest.mark.parametrize("reader", ["closed", "stalled"])
@pytest.mark.parametrize(
    "engine",
    [
        pytest.param(talkative_llama, marks=pytest.mark.llama),
        pytest.param(talkative_vllm, marks=[pytest.mark.vllm, pytest.mark.slow]),
    ],
)
def test_a_bad_reader_does_no_more_harm_than_without_us(engine, reader):
    argv, env, requests = engine()
    served = []
    for launcher in ((), (LAUNCHER,)):
        with logging_to_a_pipe([*launcher, *argv], env) as (process, port):
            if reader == "closed":
                process.stdout.close()
            served.append(requests_served(port, requests))
    print(f"with a {reader} reader, bare and watched served {served} of {len(requests)}")
    assert served[1] >= served[0]


@pytest.mark.llama
def test_a_healthy_llama_servers_log_has_no_findings():
    with serving([LAUNCHER, "-m", real_gguf(CHAT), "-c", "512"], llama_env(**WATCH)) as server:
        assert "Paris" in traffic.chat(server)
        assert request(server.port, "/completion", {"prompt": [5] * 9000})[0] == 400
        health = subprocess.run([LAUNCHER, "health"], timeout=60)
        server.process.terminate()
        assert (health.returncode, server.process.wait(60)) == (0, 0)
        assert re.search("error", server.log)
        assert diagnose([server.log.encode()]).findings == ()


@pytest.mark.vllm
@pytest.mark.slow
@pytest.mark.parametrize("end", ["stopped", "killed"])
def test_only_a_crash_of_a_serving_vllm_is_a_finding(end):
    argv = [LAUNCHER, "vllm", "serve", checkpoint(CHAT), *SMALL.split()]
    with serving(argv, vllm_env(**WATCHED)) as server:
        assert "Paris" in traffic.chat(server)
        assert request(server.port, "/v1/completions", {"prompt": [5] * 9000})[0] == 400
        if end == "stopped":
            server.process.terminate()
        else:
            os.kill(int(re.findall(r"Worker\w* pid=(\d+)", server.log)[0]), signal.SIGKILL)
        server.process.wait(120)
        codes = [finding.code for finding in diagnose([server.log.encode()]).findings]
        assert codes == ([] if end == "stopped" else ["crash.worker-killed"]), server.log
        assert ("[preflight] ERROR crash.worker-killed" in server.log) == (end == "killed")
