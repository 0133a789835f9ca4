"""One line of a log, without what the collector and the engine's logger put before it."""

import json
import re
from typing import NamedTuple

from entrypoint.commands.diagnose.signatures import landmarks

HEAD, TAIL = 3000, 1000  # characters kept of a longer line
_COLOUR = r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|#033)\[[\d;?]*[A-Za-z]"
_COLOURS = re.compile(_COLOUR)
_TIME = r"\[?\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+(?:Z|[+-]\d\d:?\d\d)?\]?"
# kubectl logs --prefix, and docker compose.
_SOURCE = re.compile(
    rf"(?:{_COLOUR})*(?:\[(pod/[^\]\s]+)\]|([\w.-]+)(?: +\|(?:\s|\x1b|$)| exited with))".encode()
)
_PREFIXES = re.compile(
    rf"""(?:(?:
        \[pod/\S+\] | [\w.-]+\ +\| | {_TIME} | std(?:out|err)\ [FP]
      | [A-Z][a-z]{{2}}\ [ \d]\d\ [\d:]{{8}}\ \S+\ \S+:  # the journal
      | \[rank\d+\]: | \[\ *\d+\] | \([^()]{{1,60}}pid=[^()]{{1,60}}\) | \ *[|>](?=\ )
    )[ \t]?)*""",
    re.VERBOSE,
)
_PROCESS = re.compile(r"pid=\d+|\[rank\d+\]")
_ERROR_INITIALS = "ECF"
_RECORD_TEXTS = ("log", "message", "msg", "textPayload", "MESSAGE", "line")
_RECORD_TRACES = ("exc_info", "exception", "stack_trace")


class Line(NamedTuple):
    text: str
    is_error: bool = False  # by its logger's level; a line may have none
    is_quiet: bool = False  # a warning or less
    process: str = ""


def parse(row: bytes) -> Line:
    # A progress bar redraws itself, and the last thing drawn is what a terminal would show.
    text = row.rstrip(b"\r").rpartition(b"\r")[2].decode(errors="replace")
    if len(text) > HEAD + TAIL:
        text = f"{text[:HEAD]} ... {text[-TAIL:]}"
    text = _COLOURS.sub("", text).replace("\xa0", " ").rstrip()
    process = " ".join(_PROCESS.findall(text, 0, 200))
    text = _without_prefixes(text)
    if "[preflight] " in text:
        ours = text.partition("[preflight] ")[2]
        return Line(f"[preflight] {ours}", is_quiet=not ours.startswith("ERROR "))
    known = landmarks()
    if not any(words in text for words in known.errors_as_warnings):
        for header in known.headers:
            if found := header.search(text):
                is_error = found[1][0] in _ERROR_INITIALS
                return Line(_without_prefixes(text[found.end() :]), is_error, not is_error, process)
    return Line(text, process=process)


def _without_prefixes(text: str) -> str:
    return _PREFIXES.sub("", text, count=1)


def source_of(row: bytes) -> str:
    """The pod or the service, where the log is of several."""
    found = _SOURCE.match(row)
    return (found[1] or found[2]).decode(errors="replace") if found else ""


def is_record(row: bytes) -> bool:
    return unwrapped(row) != row


def unwrapped(row: bytes) -> bytes:
    """The lines of a JSON record: Docker's, a JSON logger's, or our own. Else the row itself."""
    start = row.find(b'{"', 0, 200)
    if start < 0:
        return row
    prefix = row[:start].decode(errors="replace")
    if _without_prefixes(prefix).strip():
        return row
    try:
        record = json.loads(row[start:])
    except (ValueError, RecursionError):
        return row
    texts = [record.get(key) for key in (*_RECORD_TEXTS, *_RECORD_TRACES)]
    text = "\n".join(text.rstrip("\n") for text in texts if isinstance(text, str))
    if not text:
        return row
    level = str(record.get("level", record.get("levelname", ""))).upper()
    if record.get("event") == "preflight":
        fix = f". Fix: {record['fix']}" if record.get("fix") else ""
        mark = "ERROR " if level == "ERROR" else ""
        text = f"[preflight] {mark}{record.get('code')}: {text}{fix}"
    elif level:
        prefix += f"{level}: "
    return "\n".join(prefix + line for line in text.split("\n")).encode(errors="replace")
