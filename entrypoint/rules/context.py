"""What every engine says about the context that it was given."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import Known, fact
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Finding, error, warning
from entrypoint.planning.draft import AnyDraft
from entrypoint.util.units import counted

USEFUL_CONTEXT = 4096  # hardware that cannot hold this much does not hold the model


def check_minimum(
    draft: AnyDraft, chosen: int, full: int, more: Fix, sized: Known
) -> Iterator[Finding]:
    """For a context of our choosing. `more` is the way to a longer one; `sized`, our grounds."""
    minimum = draft.request.settings.min_context
    if minimum is None or chosen >= minimum:
        return
    lower = SetEnv("PREFLIGHT_MIN_CONTEXT", str(chosen))
    if minimum > full:
        cause = f"the model has {counted(full, 'token')}"
        fix = Fix("set ", lower, ", or serve a model with a longer context")
    else:
        cause = f"there is room for only {counted(chosen, 'token')}"
        fix = Fix(more, ", or set ", lower)
    message = f"{cause}, and PREFLIGHT_MIN_CONTEXT is {minimum:,}"
    asked = fact("the user's own setting")
    yield error(
        codes.CONTEXT_MINIMUM, message, fix, rests_on=asked & sized, context=chosen, minimum=minimum
    )


def check_chat_template(draft: AnyDraft, *flags: str) -> Iterator[Finding]:
    """`flags` supply a template, or make one needless. The first is the one to advise."""
    model = draft.model
    if model is None or model.task != "generate" or model.has_chat_template:
        return
    if model.reads_encoder:  # it transcribes, and does not chat
        return
    if not draft.args.has(*flags):
        message = "the model has no chat template, so chat requests will fail or be misformatted"
        fix = f"pass `{flags[0]} FILE`, or use only /v1/completions"
        yield warning(codes.MODEL_NO_CHAT_TEMPLATE, message, fix)
