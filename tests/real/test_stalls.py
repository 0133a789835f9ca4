"""Real starts that hang are reported with their cause, and slow ones are left alone."""

import fcntl
import os
import re
import shutil
import signal
import threading
import time

import pytest

from lab import traffic
from lab.crashes import SMALL
from lab.models import CHAT, checkpoint, real_gguf
from lab.pod import GIB, MIB, Pod, evict
from lab.server import free_port
from lab.vllm import vllm_env
from support.hubs import PIECE, etag_of, serving_hub
from support.llama import llama_env
from support.stalls import STALL_SECONDS, followed, stoppable_storage
from support.trees import program
from support.vllm import OPENSHIFT_UID
from support.watching import eventually

LLAMA, VLLM, SLOW = pytest.mark.llama, pytest.mark.vllm, pytest.mark.slow
BOTH = [pytest.param("llama", marks=LLAMA), pytest.param("vllm", marks=[VLLM, SLOW])]
VLLM_POD = Pod(8 * GIB, shm=GIB)


def from_hub(engine, url, folder):
    """Return the arguments and the variables of a start that downloads its model."""
    if engine == "llama":
        args = ["llama-server", "--model-url", f"{url}/any/model/resolve/main/chat.gguf"]
        return [*args, "-m", folder / "chat.gguf", "-c", 512], llama_env()
    cache = {"HF_HOME": str(folder / "cache"), "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1"}
    # By default, the hub's client gives up on a silent connection after 10 s, and tries again.
    env = vllm_env(**cache, HF_ENDPOINT=url, HF_HUB_DOWNLOAD_TIMEOUT="600")
    return ["vllm", "serve", "any/model", *SMALL.split()], env


@pytest.fixture
def repository(tmp_path):
    (folder := tmp_path / "repository").mkdir()
    (folder / "chat.gguf").symlink_to(real_gguf(CHAT))
    for file in filter(os.path.isfile, checkpoint(CHAT).iterdir()):
        (folder / file.name).symlink_to(file)
    return folder


@pytest.mark.parametrize("engine", BOTH)
def test_a_download_that_stops_and_then_moves_again(engine, repository, tmp_path):
    stopped, resumed = [], threading.Event()

    def before_piece(offset):
        if offset == 300 * PIECE:
            stopped.append(time.monotonic())
            resumed.wait(300)

    with (
        serving_hub(repository, before_piece=before_piece) as url,
        followed(*from_hub(engine, url, tmp_path)) as start,
    ):
        eventually(lambda: stopped or start.server.process.poll() is not None, 120)
        cause, line = start.stall(since=stopped[0])
        assert (cause, url.removeprefix("http://") in line) == ("download", True)
        resumed.set()
        start.wait_for("start.ready")
        assert "moving again" in start.lines("start.progress")[-1]


@pytest.mark.parametrize("engine", [pytest.param("llama", marks=[LLAMA, SLOW]), BOTH[1]])
def test_a_download_at_one_megabyte_a_second_is_no_stall(engine, repository, tmp_path):
    def before_piece(offset):
        time.sleep(PIECE / 1e6 if offset < 45e6 else 0)

    with (
        serving_hub(repository, before_piece=before_piece) as url,
        followed(*from_hub(engine, url, tmp_path)) as start,
    ):
        start.assert_serves_without_a_stall()
        assert start.status["stages"]["downloading"] > 40
        assert re.search(r"downloading .* MiB/s", start.lines("start.progress")[0])


@VLLM
@SLOW
def test_a_lock_that_another_process_holds(repository, tmp_path):
    (locks := tmp_path / "cache/hub/.locks/models--any--model").mkdir(parents=True)
    with serving_hub(repository) as url:
        args, env = from_hub("vllm", url, tmp_path)
        with open(locks / f"{etag_of('model.safetensors')}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with followed(args, env) as start:
                start.wait_for("Starting to load model")
                cause, line = start.stall(since=time.monotonic())
    assert cause == "lock"
    assert f"{lock.name}, which PID {os.getpid()} holds" in line


@VLLM
@SLOW
def test_one_of_two_workers_is_stopped(pods):
    args = [checkpoint(CHAT), *SMALL.split(), "--pipeline-parallel-size", 2]
    with followed(args, vllm_env(), VLLM_POD) as start:
        start.wait_for("Starting to load model")
        worker = int(re.findall(r"Worker\w* pid=(\d+)", start.server.log)[-1])
        os.kill(worker, signal.SIGSTOP)
        cause, line = start.stall(since=time.monotonic())
    assert (cause, f"(PID {worker}) is stopped" in line) == ("stopped", True)


@VLLM
@SLOW
@pytest.mark.parametrize("rank", [0, 1])
def test_the_other_node_never_comes(pods, rank):
    args = [checkpoint(CHAT), *SMALL.split(), "-pp", 2, "--nnodes", 2, "--node-rank", rank]
    args += ["--master-addr", "127.0.0.1", "--master-port", free_port(), *["--headless"] * rank]
    with followed(args, vllm_env(), VLLM_POD) as start:
        start.wait_for("world_size=2")
        cause, line = start.stall(since=time.monotonic())
    assert (cause, "waits for the other nodes" in line) == ("peer", True)


SPINNING_WORKER = """\
from vllm.v1.worker.cpu_worker import CPUWorker

class Worker(CPUWorker):
    def load_model(self, *args, **options):
        print("The worker spins.", flush=True)
        while True:
            pass
"""


@VLLM
def test_a_busy_wait_as_a_nameless_user(pods, public_folder, public_launcher):
    program(public_folder / "spinning.py", SPINNING_WORKER)
    args = [checkpoint(CHAT), *SMALL.split(), "--worker-cls", "spinning.Worker"]
    pod = Pod(4 * GIB, shm=GIB, uid=OPENSHIFT_UID, pid_one=True)
    with followed(args, vllm_env(PYTHONPATH=str(public_folder)), pod) as start:
        start.wait_for("The worker spins.")
        cause, line = start.stall(since=time.monotonic())
    assert (cause, "load_model (spinning.py:" in line) == ("spinning", True)


@pytest.mark.parametrize("moment", ["preflight", "loading"])
@pytest.mark.parametrize("engine", BOTH)
def test_storage_that_stops_answering(require, pods, tmp_path, engine, moment):
    require(None if shutil.which("bindfs") else "needs bindfs")
    source, mount = tmp_path / "source", tmp_path / "mount"
    shutil.copytree(checkpoint(CHAT), source / "vllm")
    shutil.copy(real_gguf(CHAT), source / "llama")
    args = ["llama-server", "-m", mount / "llama", "-c", 512]
    env, said = llama_env(), "] exec: "
    if engine == "vllm":
        args, env, said = [mount / "vllm", *SMALL.split()], vllm_env(), "Starting to load model"
    with stoppable_storage(source, mount) as stop:
        if moment == "preflight":
            stop()
        with followed(args, env, VLLM_POD) as start:
            if moment == "loading":
                start.wait_for(said)
                stop()
            cause, line = start.stall(since=time.monotonic())
    assert (cause, f"{mount} (fuse" in line) == ("storage", True)


@LLAMA
def test_weights_that_thrash(pods):
    model, pod = real_gguf(CHAT), Pod(160 * MIB, disk_rate=20 * MIB)
    evict([model])
    env = llama_env(PREFLIGHT_MODE="observe")
    with followed(["-m", model, "-c", 256], env, pod) as start:
        assert start.stall(since=time.monotonic())[0] == "memory"


@pytest.mark.parametrize("engine", BOTH)
def test_a_throttled_disk_is_no_stall(pods, engine):
    args, env = ["-m", real_gguf(CHAT), "-c", 512], llama_env()
    if engine == "vllm":
        args, env = ["--model", checkpoint(CHAT), *SMALL.split()], vllm_env()
    evict([args[1]])
    pod = Pod(4 * GIB, shm=GIB, disk_rate=(4 if engine == "vllm" else 12) * MIB)
    with followed(args, env, pod) as start:
        start.assert_serves_without_a_stall()
        assert start.status["seconds"] > 2 * STALL_SECONDS


@VLLM
@SLOW
def test_a_real_compile_is_no_stall(pods, tmp_path):
    args = [checkpoint(CHAT), *SMALL.split()[1:], "--compilation-config", '{"mode": 3}']
    caches = {"HOME": str(tmp_path), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor")}
    with followed(args, vllm_env(**caches), VLLM_POD) as start:
        start.assert_serves_without_a_stall()
        assert start.status["stages"]["compiling"] > STALL_SECONDS


@pytest.mark.parametrize("engine", BOTH)
def test_half_a_cpu_is_no_stall_and_neither_is_an_idle_or_a_busy_server(pods, engine):
    args, env = ["-m", real_gguf(CHAT), "-c", 512], llama_env(PREFLIGHT_STALL="3")
    if engine == "vllm":
        args, env = [checkpoint(CHAT), *SMALL.split()], vllm_env()
    patience = 1.5 * int(env.get("PREFLIGHT_STALL", STALL_SECONDS))
    with followed(args, env, Pod(4 * GIB, cpus=0.5, shm=GIB)) as start:
        start.assert_serves_without_a_stall()
        time.sleep(patience)
        end = time.monotonic() + patience
        while time.monotonic() < end:
            assert "Paris" in traffic.chat(start.server)
        start.assert_serves_without_a_stall()
