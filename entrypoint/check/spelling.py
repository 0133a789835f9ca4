"""Flags that the engine does not list, and the ones that were probably meant."""

import difflib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from entrypoint.changes import Fix, Reword
from entrypoint.check.start import Start
from entrypoint.plan import Finding, Plan, warning
from entrypoint.request.arguments import Arguments, Option

CODE = "args.unknown"
LIKENESS = 0.8  # of a misspelt flag to the right one; unrelated flags share `--` and a word
# From here on it is a slip of the hand, as --max-model-length is, and not another flag.
SLIP_LIKENESS = 0.9


def with_spelling(start: Start, args: Arguments, plan: Plan) -> Plan:
    """A start flags these only where it has the engine's own list, and offers no edit."""
    own = {_flag_of(finding): finding for finding in _misspelt(start, args, plan)}
    kept = (
        finding
        for finding in plan.findings
        if finding.code != CODE or not (start.variant or _flag_of(finding) in own)
    )
    return replace(plan, findings=(*kept, *own.values()))


def _flag_of(finding: Finding) -> str:
    return finding.message.rpartition(" ")[2]


def _misspelt(start: Start, args: Arguments, plan: Plan) -> Iterator[Finding]:
    for option in _unlisted(args, plan):
        message = f"this build of {plan.engine} does not list {option.name}"
        name = option.name.replace("_", "-")
        meant = _nearest(name, frozenset(args.grammar.spellings))
        if meant and _is_slip(name, meant):
            first = meant + option.words[0].removeprefix(option.name)
            respelt = Reword(option.words, (first, *option.words[1:]))
            yield warning(CODE, message, Fix("did you mean ", respelt, "?"))
        elif start.variant:
            continue
        elif meant:
            yield warning(CODE, message, f"did you mean `{meant}`?")
        elif plan.engine_version:
            fix = Fix("unless a plugin adds it, remove ", Reword(option.words, ()))
            yield warning(CODE, message, fix)


def _unlisted(args: Arguments, plan: Plan) -> Iterator[Option]:
    """Those that the plan keeps, and that no other finding is about."""
    if "--omni" in args.words:  # vLLM-Omni has flags of its own
        return
    others = (each for each in plan.findings if each.code != CODE)
    said = " ".join(each.message for each in others if each.code.startswith("args."))
    for option in args.typed:
        is_bare = option.name.startswith("-") and len(option.name.split()) == 1
        if is_bare and not option.flag and option.words[0] in plan.argv and option.name not in said:
            yield option


@cache
def _nearest(name: str, spellings: frozenset[str]) -> str | None:
    if len(name) <= len("-tp"):  # most such flags are a letter away from another
        return None
    close = difflib.get_close_matches(name, sorted(spellings), 1, LIKENESS)
    return close[0] if close else None


def _is_slip(name: str, meant: str) -> bool:
    likeness = difflib.SequenceMatcher(None, name, meant).ratio()
    return abs(len(name) - len(meant)) <= 1 or likeness >= SLIP_LIKENESS
