"""A confined process cannot listen, connect or write elsewhere, even through native code."""

import socket
import subprocess
import sys

import pytest

CONFINED = """\
import ctypes, os, socket, sys, types
sys.modules["zmq"] = types.SimpleNamespace(Socket=type("Socket", (), {}))
from entrypoint.engines.vllm.rehearsal.inside.confinement import confine
confine("own")
"""


@pytest.fixture
def confined(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "kept").write_text("mine")

    def run(code):
        command = [sys.executable, "-B", "-c", CONFINED + code]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        return (result.stdout + result.stderr).strip().rpartition("\n")[2]

    return run


def test_a_server_socket_never_listens(confined):
    code = """
server = socket.socket()
server.bind(("0.0.0.0", 80))
server.listen()
natively = ctypes.CDLL(None).listen(server.fileno(), 1)
print(server.getsockname()[0], natively, server.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))
"""
    assert confined(code) == "127.0.0.1 -1 0"


def test_a_connection_is_refused_by_the_kernel(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        outcome = confined(f"socket.create_connection({server.getsockname()})")
    assert "Operation not permitted" in outcome


@pytest.mark.parametrize(
    "code",
    [
        "open('kept', 'w')",
        "open('own/../kept', 'a')",
        "os.remove('kept')",
        "os.makedirs('own-not/below')",
        "open('own/new', 'w'); os.replace('own/new', 'kept')",
        "os.symlink('../kept', 'own/link'); open('own/link', 'w')",
    ],
)
def test_nothing_outside_the_folder_changes(confined, tmp_path, code):
    assert "a rehearsal may not write here" in confined(code)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept", "own"]
    assert (tmp_path / "kept").read_text() == "mine"


def test_shared_memory_lies_in_the_folder(confined, tmp_path):
    confined("from multiprocessing.shared_memory import SharedMemory as S; S('segment', True, 8)")
    assert (tmp_path / "own/segment").stat().st_size == 8
