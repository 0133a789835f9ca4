"""Check the context length and the chat template, in the same way for every engine."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import Known, fact
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Finding, error, warning
from entrypoint.planning.draft import AnyDraft
from entrypoint.util.units import counted

# Hardware that cannot hold this many tokens counts as too small for the model.
USEFUL_CONTEXT = 4096


def check_minimum(
    draft: AnyDraft, chosen: int, full: int, how_to_lengthen: Fix, size_is_known: Known
) -> Iterator[Finding]:
    """Refuse the start if the context that the launcher chose is below PREFLIGHT_MIN_CONTEXT.

    `full` is the model's whole context. `size_is_known` says whether the sizes behind the choice
    are certain.
    """
    minimum = draft.request.settings.min_context
    if minimum is None or chosen >= minimum:
        return
    lower = SetEnv("PREFLIGHT_MIN_CONTEXT", str(chosen))
    if minimum > full:
        cause = f"the model's context is only {counted(full, 'token')}"
        fix = Fix("set ", lower, ", or serve a model with a longer context")
    else:
        cause = f"there is memory for only {counted(chosen, 'token')} of context"
        fix = Fix(how_to_lengthen, ", or set ", lower)
    message = f"{cause}, but PREFLIGHT_MIN_CONTEXT is {minimum:,}"
    asked = fact("the user set this minimum")
    yield error(
        codes.CONTEXT_MINIMUM,
        message,
        fix,
        rests_on=asked & size_is_known,
        about="PREFLIGHT_MIN_CONTEXT",
        context=chosen,
        minimum=minimum,
    )


def check_chat_template(draft: AnyDraft, *flags: str) -> Iterator[Finding]:
    """Warn if a generative model has no chat template, and none of `flags` is set.

    Each flag supplies a template, or makes one needless. The fix advises the first flag.
    """
    model = draft.model
    if model is None or model.task != "generate" or model.has_chat_template:
        return
    if model.reads_encoder:  # Such a model transcribes, and does not chat.
        return
    if not draft.args.has(*flags):
        message = "the model has no chat template, so chat requests will fail or be misformatted"
        fix = f"pass `{flags[0]} FILE`, or use only /v1/completions"
        yield warning(codes.MODEL_NO_CHAT_TEMPLATE, message, fix)
