"""Log the watcher's own lines as core/report.py would, without importing it."""

import contextlib
import json
import os
import select
import time

from entrypoint.commands.watch.progress.timeline import Notice


def as_text(line: Notice) -> str:
    level, title = ("WARNING ", "Fix") if line.level == "warning" else ("", "Note")
    fix = f". {title}: {line.fix}" if line.fix else ""
    return f"[preflight] {level}{line.code}: {line.message}{fix}"


def as_json(line: Notice) -> str:
    finding: dict[str, object] = {
        **line._asdict(),
        "actions": [],
        "numbers": line.numbers or {},
        "basis": None,
    }
    timestamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return json.dumps({**finding, "event": "preflight", "timestamp": timestamp})


def say(line: Notice, log_format: str, is_mid_line: bool) -> None:
    """Write the line to standard error, unless the log's reader has stalled or gone."""
    text = as_json(line) if log_format == "json" else as_text(line)
    with contextlib.suppress(OSError):
        if select.select([], [2], [], 0)[1]:
            os.write(2, b"\n" * is_mid_line + text.encode(errors="replace") + b"\n")
