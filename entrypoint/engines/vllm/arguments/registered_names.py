"""Check that the parsers and the quantisation method that flags name exist in this vLLM."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import Known
from entrypoint.core.edits import Fix
from entrypoint.core.finding import Finding, error
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import PLUGIN_FLAGS, lists_are_whole, serves_http
from entrypoint.request.arguments import Option
from entrypoint.util.words import closest

TOOLS, REASONING = "--tool-call-parser", "--reasoning-parser"
NO_NAME = ("", "none")


def check_names(draft: VllmDraft) -> Iterator[Finding]:
    install, is_complete = release_of(draft).install, lists_are_whole(draft)
    # A parser plugin adds names that cannot be known here, so no parser name is checked.
    if not any(map(draft.args.text, PLUGIN_FLAGS)):
        for flag, names in parser_names(draft).items():
            yield from _check_name(
                draft, flag, "parser", names, is_complete & is_looked_up(draft, flag)
            )
    may_be_quantised = draft.model is None or draft.model.quantization
    is_used = is_complete.unless(may_be_quantised, "the model's own method may replace it")
    yield from _check_name(draft, "--quantization", "method", install.quantizations, is_used)


def parser_names(draft: VllmDraft) -> dict[str, tuple[str, ...] | None]:
    """Return the names that each parser flag accepts. None means that they are unknown."""
    install = release_of(draft).install
    return {TOOLS: install.tool_parsers, REASONING: install.reasoning_parsers}


def is_looked_up(draft: VllmDraft, flag: str) -> Known:
    """Return whether vLLM looks up the parser that this flag names when it starts."""
    switch = "--enable-auto-tool-choice" if flag == TOOLS else "--enable-reasoning"
    is_off = switch in release_of(draft).spellings and not draft.args.switch(switch)
    return serves_http(draft).unless(is_off, f"vLLM may ignore the parser without {switch}")


def _check_name(
    draft: VllmDraft, flag: str, kind: str, names: tuple[str, ...] | None, fails: Known
) -> Iterator[Finding]:
    option = draft.args.find(flag)
    value = draft.args.text(flag) or ""
    if option is None or not names or value in names or value.lower() in NO_NAME or "$" in value:
        return
    message = f"{flag} {value} names no {kind} that {release_of(draft)} has"
    fix = _fix(option, value, names)
    yield error(codes.ARGS_NO_SUCH_NAME, message, fix, rests_on=fails, about=flag)


def _fix(option: Option, value: str, names: tuple[str, ...]) -> Fix:
    others = f"use one of {', '.join(names)}, or a newer vLLM"
    meant = closest(value, names)
    if meant is None:
        return Fix(others)
    return Fix("did you mean ", option.with_value(meant), f"? If not, {others}")
