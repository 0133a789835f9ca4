"""Start a shell script as the engine, under the watcher."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from lab.server import LAUNCHER, SYSTEM_PATH
from support.trees import program

WATCHED = {"PREFLIGHT_SKIP": "all", "PREFLIGHT_WATCH": "1"}
DEADLINE_SECONDS = 120  # This ends a test that waits for a line which never comes.


@contextlib.contextmanager
def watched(folder, script, *args, env=None, before=(), launcher=(LAUNCHER,), **options):
    program(folder / "bin/llama-server", f"#!/bin/sh\n{script}\n")
    process = subprocess.Popen(
        [*before, *launcher, "llama-server", *map(str, args)],
        env={"PATH": f"{folder}/bin:{SYSTEM_PATH}", **WATCHED, **(env or {})},
        cwd=folder,
        start_new_session=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )

    def kill():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    deadline = threading.Timer(DEADLINE_SECONDS, kill)
    deadline.start()
    with process:
        try:
            yield process
        finally:
            deadline.cancel()
            kill()


def ended(folder, script, *args, **options):
    with watched(folder, script, *args, **options) as process:
        out, err = process.communicate(timeout=60)
    return process.returncode, out, err


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def with_termination_log(file):
    """Return a command prefix that makes a private /dev, where termination-log links to `file`."""
    file.touch()
    steps = (
        "mount -t tmpfs dev /dev; mknod -m 666 /dev/null c 1 3; mknod /dev/zero c 1 5;"
        ' ln -s "$0" /dev/termination-log; exec "$@"'
    )
    return ["unshare", "--mount", "sh", "-ec", steps, str(file)]


CRASH = "echo \"error loading model: unknown model architecture: 'x9'\" >&2; exit 3"
IDLE = "while :; do sleep 0.05; done"


def engines_part(stderr):
    return stderr.split(b"[preflight] exec: ", 1)[1].split(b"\n", 1)[1]


def broken_launcher(*statements):
    """Return a launcher command that first runs `statements`, which inject faults.

    This launcher cannot exec a fresh interpreter, so the faults stay in effect in the watcher.
    """
    lines = [
        "import os, sys",
        "from entrypoint.commands.watch import memory, relay, verdict",
        "sys.executable = '/absent'",
        *statements,
        "from entrypoint.__main__ import main; main()",
    ]
    return (sys.executable, "-c", "\n".join(lines))
