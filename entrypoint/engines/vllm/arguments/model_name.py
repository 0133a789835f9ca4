"""Settle which word names the model. Finding a default one touches files."""

import contextlib
from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Change, DropFlag, Reword
from entrypoint.core.finding import Finding, Refusal, change, error, repair
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, model_option, release_of
from entrypoint.engines.vllm.install import traits
from entrypoint.model.facts import Checkpoint
from entrypoint.model.search import Local
from entrypoint.planning.draft import ReadResult
from entrypoint.request.arguments import AS_TYPED, POSITIONAL, Option
from entrypoint.rules import model_location

UNSURE_ORIGIN = "after a flag that we do not know"


def settle_model(draft: VllmDraft) -> Iterator[Finding | ReadResult[Checkpoint]]:
    """One model is named. KServe puts a runtime's arguments before the user's, so the last wins."""
    typed, understood = draft.args.typed, draft.args.understood
    positionals = [option for option in typed if option.name == POSITIONAL]
    named = [option for option in typed if option.name == "--model" or option in positionals]
    has_stray = len(positionals) > 1 or (positionals and positionals[0] is not typed[0])
    if has_stray and len({option.value for option in named}) > 1:
        message = f"`{positionals[-1]}` belongs to no flag"
        fix = "remove it, or put it after the flag that it belongs to"
        yield error(codes.ARGS_STRAY, message, fix, rests_on=understood)
    elif len(named) > 1:
        last_wins = release_of(draft).has(traits.LAST_MODEL_WINS).likely
        winner = (named if last_wins else positionals or named)[-1].value or ""
        cause = f"the model is named {len(named)} times"
        others = " or ".join(sorted({option.value or "" for option in named} - {winner}))
        fix = f"if {others} is the model, name only that. An alias goes in --served-model-name"
        yield repair(
            codes.ARGS_MODEL,
            cause,
            f"{winner} is used",
            *name_model(winner),
            rests_on=AS_TYPED,
            fix=fix if others else None,
        )
    elif model_option(draft) is None:
        yield from _default_model(draft)


def name_model(reference: str) -> list[Change]:
    return [DropFlag("--model"), DropFlag(POSITIONAL), Reword((), (reference,))]


def _default_model(draft: VllmDraft) -> Iterator[Finding | ReadResult[Checkpoint]]:
    if draft.args.has("--config"):  # The file may name the model.
        draft.files.require_readable()
    if hidden := _behind_a_switch(draft):
        yield ReadResult(options=(Option("--model", (hidden,), origin=UNSURE_ORIGIN),))
        return
    reference = model_location.default_model(draft.request, draft.files)
    if reference is None:
        has_values = any(not option.basis.yes and option.values for option in draft.args.typed)
        raise model_location.no_model(
            "--model",
            AS_TYPED.unless(has_values, "a word that we take for a flag's value may be the model"),
        )
    if draft.request.model_file.model:
        message = f"model {reference} from {draft.request.model_file.path}"
        yield change(codes.CONFIG_APPLIED, message, *name_model(reference))
    else:
        message = f"no model was given, so it is {reference}"
        yield change(codes.MODEL_FOUND, message, *name_model(reference))


def _behind_a_switch(draft: VllmDraft) -> str | None:
    """A flag that we do not know may be a switch, and what looks like its value the model."""
    unsure = [o for o in draft.args.typed if o.flag is None or o.flag.arity == "*"]
    for word in (option.words[-1] for option in unsure if len(option.words) > 1):
        if not draft.files.can_read:
            return word if "/" in word else None
        with contextlib.suppress(Refusal):
            found = draft.files.locate(word, "checkpoint")
            is_checkpoint = (
                isinstance(found, Local) and found.format == "checkpoint" and found.path == word
            )
            if is_checkpoint or ("/" in word and not isinstance(found, Local)):
                return word
    return None
