"""Flags that the engine does not list, and the ones that were probably meant."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from entrypoint.commands.check.manifests.known_engines import DELEGATING_FLAGS
from entrypoint.commands.check.start import Start
from entrypoint.core import codes
from entrypoint.core.code_traits import Input
from entrypoint.core.edits import Fix, Reword
from entrypoint.core.finding import Finding, warning
from entrypoint.core.plan import Plan
from entrypoint.request.arguments import Arguments, Option
from entrypoint.util.masking import find_secrets
from entrypoint.util.words import closest

LIKENESS = 0.8  # of a misspelt flag to the right one; unrelated flags share `--` and a word
# From here on it is a slip of the hand, as --max-model-length is, and not another flag.
SLIP_LIKENESS = 0.9


class _Respell(Reword):
    """The advice names only the flag, because a pasted mask would become the key."""

    def __str__(self) -> str:
        return self.new[0].partition("=")[0]


def with_unknown_flags(start: Start, args: Arguments, plan: Plan) -> Plan:
    """A start flags these only where it has the engine's own list, and offers no edit."""
    others = [
        each
        for each in plan.findings
        if Input.PARSER in each.code.needs and each.code != codes.ARGS_UNKNOWN
    ]
    own = {
        option.name: warning(
            codes.ARGS_UNKNOWN, f"this build of {plan.engine} does not list {option.name}", fix
        )
        for option in _unlisted(args, plan)
        if not any(_mentions(each, option.name) for each in others)
        and (fix := _fix(option, start, args, plan))
    }
    kept = (
        each
        for each in plan.findings
        if each.code != codes.ARGS_UNKNOWN
        or not (start.variant or any(_mentions(each, name) for name in own))
    )
    return replace(plan, findings=(*kept, *own.values()))


def _mentions(finding: Finding, flag: str) -> bool:
    """Anywhere, and not as a part of a longer flag."""
    return bool(re.search(rf"(?<![\w-]){re.escape(flag)}(?![\w-])", finding.message))


def _unlisted(args: Arguments, plan: Plan) -> Iterator[Option]:
    """Those that the plan keeps."""
    if any(flag in args.words for flag in DELEGATING_FLAGS):
        return
    for option in args.typed:
        is_bare = option.name.startswith("-") and len(option.name.split()) == 1
        if is_bare and not option.flag and option.words[0] in plan.argv:
            yield option


def _fix(option: Option, start: Start, args: Arguments, plan: Plan) -> Fix | None:
    """None where the engine may well have the flag."""
    meant = _nearest(option.name, frozenset(args.grammar.spellings))
    if meant and _is_slip(option.name, meant):
        first = meant + option.words[0].removeprefix(option.name)
        reword = _Respell if find_secrets(option.words, {}) else Reword
        return Fix("did you mean ", reword(option.words, (first, *option.words[1:])), "?")
    if start.variant:
        return None
    if meant:
        return Fix(f"did you mean `{meant}`?")
    if plan.engine_version:
        return Fix("unless a plugin adds it, remove ", Reword(option.words, ()))
    return None


@cache
def _nearest(name: str, spellings: frozenset[str]) -> str | None:
    if len(name) <= len("-tp"):  # most such flags are a letter away from another
        return None
    return closest(name, sorted(spellings), LIKENESS)


def _is_slip(name: str, meant: str) -> bool:
    return abs(len(name) - len(meant)) <= 1 or closest(name, [meant], SLIP_LIKENESS) is not None
