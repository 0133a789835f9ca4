"""`status` and `health` say where the start in their container stands."""

import json
import os

from entrypoint.commands.status import lines
from entrypoint.commands.watch.prelude import facts_of
from entrypoint.commands.watch.progress.timeline import Progress
from entrypoint.commands.watch.status.board import Board
from entrypoint.util.units import GIB
from lab.models import sparse_gguf
from lab.pod import Pod, limited
from lab.server import LAUNCHER, SYSTEM_PATH, free_port
from support.planning import llama_pod, plan, run
from support.trees import program


def beside_an_engine(folder, watch, awaited, commands):
    """Start an engine that hangs, wait for a line, and return what the commands print."""
    program(folder / "llama-server", "#!/bin/sh\necho loading model; kill -STOP $$\n")
    variables = f"PREFLIGHT_SKIP=all PREFLIGHT_STALL=1 PREFLIGHT_WATCH={watch}"
    start = f'{variables} PATH={folder}:{SYSTEM_PATH} "$0" llama-server -m a --port {free_port()}'
    script = f"mkfifo {folder}/log; {start} > {folder}/log 2>&1 & exec < {folder}/log;"
    script += f" grep -q '{awaited}'; {commands}"
    with limited(Pod(GIB, pid_one=True)) as cgroups:
        shell, *args = cgroups.command(["sh", "-c", script, LAUNCHER])
        return run(*args, launcher=shell)


def test_a_stall_shows_in_status_and_in_health(pods, tmp_path):
    result = beside_an_engine(tmp_path, 1, "start.stalled", '"$0" status --json; "$0" health')
    state = json.loads(result.stdout)
    assert (state["verdict"], state["stage"], state["watched"]) == ("stalled", "loading", True)
    assert (result.returncode, "Connection refused" in result.stderr) == (1, True)
    assert state["stall"]["message"] in result.stderr


def test_without_a_watcher_status_says_what_it_can(pods, tmp_path):
    result = beside_an_engine(tmp_path, 0, "loading model", '"$0" status')
    assert result.stdout.startswith("llama-server is starting.\nIt began ")


def test_the_launchers_changes_are_printed_and_are_not_public():
    planned, file = (
        plan(llama_pod("2Gi"), "-m", sparse_gguf("qwen3-0.6b")),
        os.memfd_create("board"),
    )
    board = Board(file, facts_of(planned))
    board.post(Progress("serving", {"loading": 2.0}, {}))
    with open(file) as text:
        printed = "\n".join(lines(json.load(text) | {"watched": True}))
    changes = [each for each in planned.findings if each.level == "change"]
    assert changes
    assert all(each.message in printed for each in changes)
    assert not any(each.message in str(board.public()) for each in changes)
