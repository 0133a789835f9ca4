"""`status` prints where the start in this container stands."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from entrypoint import __version__
from entrypoint.commands.health import running_start, why_not_serving
from entrypoint.commands.options import parse_options
from entrypoint.commands.watch.progress.timeline import Progress, Transfer
from entrypoint.commands.watch.status.board import Board
from entrypoint.commands.watch.status.reader import read_board
from entrypoint.core.errors import ProgramError
from entrypoint.core.report import show
from entrypoint.util.masking import printable


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    options = parse_options("status", args)
    state = read_board()
    state = state | {"watched": True} if state else _without_watcher()
    show(json.dumps(state, indent=2) if options.json else "\n".join(map(printable, lines(state))))
    return 0


def lines(state: Mapping[str, Any]) -> Iterator[str]:
    engine = " ".join(filter(None, (state["engine"], state["versions"]["engine"])))
    yield f"{engine or 'The engine'} is {state['verdict']}."
    if not state["watched"]:
        yield f"It began {state['seconds']:.0f} s ago."
        yield "For its stages, any stall and the launcher's changes, set PREFLIGHT_WATCH=1."
        return
    for stage, seconds in state["stages"].items():
        now = "  now" if stage == state["stage"] else ""
        if now and state["bytes"] is not None:
            now += f": {Transfer(state['bytes'], state['total'], state['rate'])}"
        yield f"  {stage:<12}{seconds:7.1f} s{now}"
    if stall := state["stall"]:
        yield f"Stall: {stall['message']}."
        yield f"  Fix: {stall['fix']}."
    yield "The launcher made these changes:" if state["changes"] else "Nothing has been changed."
    yield from (f"  {change['code']}: {change['message']}" for change in state["changes"])


def _without_watcher() -> dict[str, Any]:
    """Return what the engine's own process and port show."""
    if not (start := running_start()):
        raise ProgramError(1, "no engine runs in this container")
    process, request = start
    versions = {"launcher": __version__, "engine": None}
    facts = {"engine": request.invocation.engine, "versions": versions, "as_asked": None}
    board = Board(None, facts | {"findings": None})
    stage = "unknown" if why_not_serving(process, request) else "serving"
    board.post(Progress(stage, {}, {"seconds": round(time.time() - process.create_time(), 1)}))
    return board.public() | {"changes": None, "watched": False}
