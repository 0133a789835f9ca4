"""Test the process that brings files into the page cache."""

import subprocess
import sys
import time

import psutil
import pytest

from entrypoint.machine.kernel_files import counters_of
from lab.pod import MIB, Pod, evict, limited
from lab.volumes import volume

READER = """
import sys
from entrypoint.engines.vllm.startup.page_cache_reader import begin
begin(None, sys.argv[2:], int(sys.argv[1]), "", {})
print(flush=True)
sys.stdin.read()
"""


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def mapped_by_reader(path):
    """Return the bytes of the file that the reader holds, or None once it has exited."""
    for process in psutil.process_iter(["cmdline", "memory_maps"]):
        if str(path) in (process.info["cmdline"] or ()):
            held = [part for part in process.info["memory_maps"] or () if part.path == str(path)]
            if held:
                return held[0].rss
    return None


@pytest.mark.parametrize("engine_does", ["open", "exit"])
def test_the_reader_holds_no_more_than_it_may_and_then_leaves(engine_does, tmp_path):
    files = [tmp_path / "first", tmp_path / "second"]
    for path in files:
        path.write_bytes(bytes(4 * MIB))
    evict(files)
    command = [sys.executable, "-c", READER, str(6 * MIB), *files]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:
        engine.stdout.readline()
        wait_until(lambda: list(map(mapped_by_reader, files)) == [4 * MIB, 2 * MIB])
        assert psutil.Process(engine.pid).children() == []
        if engine_does == "open":
            for path in files:
                path.open().close()
        else:
            engine.kill()
            engine.wait()
        wait_until(lambda: mapped_by_reader(files[0]) is None)


def test_what_was_read_ahead_does_not_stay_in_the_pods_working_set(pods):
    """The kubelet counts active page cache as in use, and evicts pods by that figure."""
    with volume() as folder, limited(Pod(400 * MIB)) as pod:
        (path := folder / "weights").write_bytes(bytes(100 * MIB))
        evict([path])
        command = pod.command([sys.executable, "-c", READER, 100 * MIB, path])
        with subprocess.Popen(command, stdin=subprocess.PIPE) as engine:
            wait_until(lambda: mapped_by_reader(path) == 100 * MIB)
            path.read_bytes()
            wait_until(lambda: pod.pids() == [engine.pid])
            assert counters_of(pod.memory / "memory.stat")["active_file"] < 20 * MIB
