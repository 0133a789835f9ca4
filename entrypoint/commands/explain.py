"""`explain` prints a code's entry in the registry. This module also generates docs/findings.md."""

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

Every `[preflight]` line has a stable code. `llm-entrypoint explain CODE` prints the code's entry,
and `PREFLIGHT_SKIP` accepts the code. A line is information (I), a change that was made (C), a
warning (W), or an error (E) that refuses the start. The line itself gives the fix with your
numbers, in the form that your platform uses.

The launcher refuses a start, or changes a value that you set, only when it is
[certain of the reason](architecture.md#certainty). Otherwise it logs the same code as a warning and
leaves the start as you asked for it. A checked release is an engine release that the launcher's
rules were checked against. A verified family is a family of models whose sizes were verified
against vLLM. A record is what `llm-entrypoint prepare` saved about the installed vLLM.
"""
CONFLICTS_INTRODUCTION = """\
## Conflicts

Every conflict has the code `args.conflict`, and skipping that code skips them all. To skip only
one, give its name to `PREFLIGHT_SKIP` or to `check --skip`. A warning or a refusal shows that name
at the end of its fix.
"""


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    show(explain(parse_options("explain", args).code))
    return 0


def explain(typed: str) -> str:
    """Return the text for a code, a conflict or a crash. Raise UsageError if there is none."""
    code = typed.strip().lower()
    if entry := registry().get(code):
        parts = {"Cause": entry.cause, "Fix": entry.fix, "Limits": entry.limits}
        paragraphs = [f"{code} ({', '.join(entry.levels)})", *_titled_paragraphs(parts)]
        if entry.conflicts:
            paragraphs.append("\n".join(_titled_paragraphs(_conflicts(), indent="  ")))
        return "\n\n".join(paragraphs)
    if cause := _conflicts().get(code):
        skip = f"Add {code} to PREFLIGHT_SKIP, or pass it to `check --skip`."
        parts = {"Cause": cause, "Skip": skip}
        return "\n\n".join([f"{code} (logged as {ARGS_CONFLICT})", *_titled_paragraphs(parts)])
    if code.startswith("crash."):
        return _explain_crash(code)
    raise _no_such_code(typed, SKIPPABLE, "a code follows `[preflight]` in a line of the log")


def _conflicts() -> dict[str, str]:
    """Return the cause of each conflict, by its full name."""
    causes = registry()[ARGS_CONFLICT].conflicts
    return {f"{ARGS_CONFLICT}.{name}": cause for name, cause in causes.items()}


def _explain_crash(code: str) -> str:
    """Return the text of every signature that has this code."""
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
            paragraphs.append("\n".join(_titled_paragraphs(parts)))
    if not paragraphs:
        codes = sorted({signature.code for signature in signatures()})
        raise _no_such_code(code, codes, "`diagnose` prints a crash's code")
    return "\n\n".join([f"{code} (error)", *paragraphs])


def _titled_paragraphs(parts: Mapping[str, str | None], indent: str = "") -> list[str]:
    """Return a wrapped `Title: text` paragraph for each part that has a text."""
    wrapper = textwrap.TextWrapper(
        WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )
    return [wrapper.fill(f"{title}: {text}") for title, text in parts.items() if text]


def _no_such_code(typed: str, codes: Collection[str], otherwise: str) -> UsageError:
    return UsageError(f"no finding has the code {typed}; {suggestion(typed, codes, otherwise)}")


def manual_page() -> str:
    """Return the contents of docs/findings.md."""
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
