"""Warn of flags that the engine does not list, and suggest the ones that were probably meant."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from entrypoint.commands.check.manifests.known_engines import DELEGATING_FLAGS
from entrypoint.commands.check.start import Start
from entrypoint.core import codes
from entrypoint.core.code_traits import Input
from entrypoint.core.edits import Fix, Reword
from entrypoint.core.finding import warning
from entrypoint.core.plan import Plan
from entrypoint.request.arguments import Arguments, Option
from entrypoint.util.masking import find_secrets
from entrypoint.util.words import closest

# A flag is suggested only if it is this similar, because even unrelated flags share `--` and a
# word.
MIN_SIMILARITY = 0.8
# A flag that is this similar is a typo, as --max-model-length is, and not a different flag.
TYPO_SIMILARITY = 0.9


class _RenameFlag(Reword):
    """This edit prints the new flag without its secret value, lest a user paste in the mask."""

    def __str__(self) -> str:
        return self.new[0].partition("=")[0]


def with_unknown_flags(start: Start, args: Arguments, plan: Plan) -> Plan:
    """Return the plan with a warning for each flag that the engine does not list.

    A real start warns only if it has the engine's own list of flags, and offers no edit, so these
    warnings replace its own. A flag that another finding already covers is left out.
    """
    others = [
        each
        for each in plan.findings
        if Input.PARSER in each.code.needs and each.code != codes.ARGS_UNKNOWN
    ]
    own = {
        option.name: warning(
            codes.ARGS_UNKNOWN,
            f"this build of {plan.engine} does not list {option.name}",
            fix,
            about=option.name,
        )
        for option in _unlisted(args, plan)
        if not any(option.name in each.about for each in others)
        and (fix := _fix(option, start, args, plan))
    }
    kept = (
        each
        for each in plan.findings
        if each.code != codes.ARGS_UNKNOWN
        or not (start.variant or any(name in each.about for name in own))
    )
    return replace(plan, findings=(*kept, *own.values()))


def _unlisted(args: Arguments, plan: Plan) -> Iterator[Option]:
    """Yield the options that the engine does not list, and that the plan still passes to it."""
    if any(flag in args.words for flag in DELEGATING_FLAGS):
        return
    for option in args.typed:
        is_single_flag = option.name.startswith("-") and len(option.name.split()) == 1
        if is_single_flag and not option.flag and option.words[0] in plan.argv:
            yield option


def _fix(option: Option, start: Start, args: Arguments, plan: Plan) -> Fix | None:
    """Return the fix for an unlisted flag, or None if the engine may well have that flag."""
    meant = _nearest(option.name, frozenset(args.grammar.spellings))
    if meant and _is_typo(option.name, meant):
        first = meant + option.words[0].removeprefix(option.name)
        reword = _RenameFlag if find_secrets(option.words, {}) else Reword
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
    """Return the listed flag that is most like `name`, or None if none is similar enough."""
    if len(name) <= len("-tp"):  # Most flags this short differ from another by one letter.
        return None
    return closest(name, sorted(spellings), MIN_SIMILARITY)


def _is_typo(name: str, meant: str) -> bool:
    return abs(len(name) - len(meant)) <= 1 or closest(name, [meant], TYPO_SIMILARITY) is not None
