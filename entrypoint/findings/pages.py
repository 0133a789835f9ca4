"""The registry as `explain` prints it, and as the manual's page."""

import textwrap
from itertools import groupby

from entrypoint.findings import Entry, registry
from entrypoint.plan import UsageError
from entrypoint.spelling import suggestion

WIDTH = 100
INTRODUCTION = """\
# Findings

<!-- Generated from entrypoint/findings/registry.yaml: python -m entrypoint.findings.pages -->

Every `[preflight]` line has a stable code. `llm-entrypoint explain CODE` prints its entry, and
`PREFLIGHT_SKIP` takes it. A line is information (I), a change that was made (C), a warning (W), or
an error (E) that refuses the start. The line itself names the fix with your numbers, in your
platform's words.

A refusal, or a change to a value that you set, [rests on a fact](architecture.md#certainty). Where
that fact is unknown, the same code is a warning, and the start stays as you asked for it.
"""


def explain(code: str) -> str:
    entry = registry().get(code.strip().lower())
    if entry is None and code.strip().lower().startswith("crash."):
        from entrypoint.diagnosis.command import explain_crash

        return explain_crash(code.strip().lower(), WIDTH)
    if entry is None:
        advice = suggestion(code, registry(), "a code follows `[preflight]` in a line of the log")
        raise UsageError(f"no finding has the code {code}; {advice}")
    parts = {"Cause": entry.cause, "Fix": entry.fix, "Limits": entry.limits}
    paragraphs = (
        textwrap.fill(f"{title}: {text}", WIDTH, break_on_hyphens=False)
        for title, text in parts.items()
        if text
    )
    return "\n\n".join([f"{entry.code} ({', '.join(entry.levels)})", *paragraphs])


def manual_page() -> str:
    lines = [INTRODUCTION]
    for topic, entries in groupby(registry().values(), key=lambda entry: entry.topic):
        lines += [f"## {topic}", "", "| Code | Level | Cause | Fix | Limits |", "|---" * 5 + "|"]
        lines += [*map(_row, entries), ""]
    return "\n".join(lines)


def _row(entry: Entry) -> str:
    levels = ", ".join(level[0].upper() for level in entry.levels)
    cells = (f"`{entry.code}`", levels, entry.cause, entry.fix or "", entry.limits or "")
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(manual_page(), end="")
