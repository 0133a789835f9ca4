"""The registry as `explain` prints it, and as the manual's page."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from entrypoint.commands.options import parse_options
from entrypoint.core.codes import ARGS_CONFLICT, SKIPPABLE
from entrypoint.core.errors import UsageError
from entrypoint.core.registry import CodeEntry, registry
from entrypoint.core.report import show
from entrypoint.util.words import suggestion

WIDTH = 100
INTRODUCTION = """\
# Findings

<!-- Generated from entrypoint/core/registry.yaml: python -m entrypoint.commands.explain -->

Every `[preflight]` line has a stable code. `llm-entrypoint explain CODE` prints its entry, and
`PREFLIGHT_SKIP` takes it. A line is information (I), a change that was made (C), a warning (W), or
an error (E) that refuses the start. The line itself names the fix with your numbers, in your
platform's words.

A refusal, or a change to a value that you set, [rests on a fact](architecture.md#certainty). Where
that fact is unknown, the same code is a warning, and the start stays as you asked for it.
"""
CONFLICTS_INTRODUCTION = """\
## Conflicts

These all have the code `args.conflict`, which skips them all. To skip only one, give its name to
`PREFLIGHT_SKIP` or to `check --skip`. A warning or a refusal names it at the end of its fix.
"""


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    show(explain(parse_options("explain", args).code))
    return 0


def explain(word: str) -> str:
    code = word.strip().lower()
    if entry := registry().get(code):
        parts = {"Cause": entry.cause, "Fix": entry.fix, "Limits": entry.limits}
        paragraphs = [f"{code} ({', '.join(entry.levels)})", *_titled(parts)]
        if entry.conflicts:
            paragraphs.append("\n".join(_titled(_conflicts(), indent="  ")))
        return "\n\n".join(paragraphs)
    if cause := _conflicts().get(code):
        skip = f"Add {code} to PREFLIGHT_SKIP, or pass it to `check --skip`."
        parts = {"Cause": cause, "Skip": skip}
        return "\n\n".join([f"{code} (logged as {ARGS_CONFLICT})", *_titled(parts)])
    if code.startswith("crash."):
        return _explain_crash(code)
    raise _no_such_code(word, SKIPPABLE, "a code follows `[preflight]` in a line of the log")


def _conflicts() -> dict[str, str]:
    """Return the cause of each conflict, by its full name."""
    causes = registry()[ARGS_CONFLICT].conflicts
    return {f"{ARGS_CONFLICT}.{name}": cause for name, cause in causes.items()}


def _explain_crash(code: str) -> str:
    from entrypoint.commands.diagnose.signatures import signatures
    from entrypoint.commands.diagnose.wording import in_general

    paragraphs = []
    for signature in signatures():
        if signature.code == code:
            parts = {
                "Log": signature.sample.splitlines()[-1],
                "Cause": in_general(signature.cause),
                "Fix": in_general(signature.fix),
                "Source": signature.source,
            }
            paragraphs.append("\n".join(_titled(parts)))
    if not paragraphs:
        codes = sorted({signature.code for signature in signatures()})
        raise _no_such_code(code, codes, "`diagnose` prints a crash's code")
    return "\n\n".join([f"{code} (error)", *paragraphs])


def _titled(parts: Mapping[str, str | None], indent: str = "") -> list[str]:
    wrapper = textwrap.TextWrapper(
        WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
    return [wrapper.fill(f"{title}: {text}") for title, text in parts.items() if text]


def _no_such_code(word: str, codes: Collection[str], otherwise: str) -> UsageError:
    return UsageError(f"no finding has the code {word}; {suggestion(word, codes, otherwise)}")


def manual_page() -> str:
    lines = [INTRODUCTION]
    for topic, entries in groupby(registry().values(), key=lambda entry: entry.topic):
        lines += [f"## {topic}", "", "| Code | Level | Cause | Fix | Limits |", "|---" * 5 + "|"]
        lines += [*map(_row, entries), ""]
    lines += [CONFLICTS_INTRODUCTION, "| Name | Cause |", "|---|---|"]
    lines += [f"| `{name}` | {cause} |" for name, cause in _conflicts().items()]
    return "\n".join([*lines, ""])


def _row(entry: CodeEntry) -> str:
    levels = ", ".join(level[0].upper() for level in entry.levels)
    cells = (f"`{entry.code}`", levels, entry.cause, entry.fix or "", entry.limits or "")
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(manual_page(), end="")
