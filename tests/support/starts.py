"""Find out whether a bare engine starts. The caller must hold the lab's engine lock."""

import time

from lab.server import free_port, is_healthy, running


def failure_of(command, env, deadline=600):
    """Start an engine. Return its log if it fails, or None if it serves."""
    port = free_port()
    program = 3 if command[0] == "vllm" else 1  # a flag with no value must stay last
    words = [*command[:program], "--host", "127.0.0.1", "--port", port, *command[program:]]
    with running(list(map(str, words)), env, port, None, deadline) as server:
        while server.process.poll() is None and not is_healthy(port):
            time.sleep(0.05)
        return None if server.process.poll() is None else server.log
