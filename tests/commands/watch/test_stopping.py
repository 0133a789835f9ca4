"""An engine that is told to stop is killed only while it loads."""

import socket

from lab.server import free_port
from support.watching import IDLE, watched


def test_an_engine_that_is_loading_is_not_waited_for(tmp_path):
    script = f"trap '' TERM; echo 'INFO non-default args: {{}}'; {IDLE}"
    with watched(tmp_path, script, "--port", free_port()) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 143


def test_an_engine_that_listens_may_take_its_time(tmp_path):
    script = f"trap 'sleep 1.3; exit 0' TERM; echo 'INFO non-default args: {{}}'; {IDLE}"
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        watched(tmp_path, script, "--port", listener.getsockname()[1]) as process,
    ):
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 0
