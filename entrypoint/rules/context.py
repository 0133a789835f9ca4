"""What every engine says about the context that it was given."""

from collections.abc import Iterator

from entrypoint.plan import Finding, error, warning
from entrypoint.rules.draft import AnyDraft


def check_minimum(draft: AnyDraft, chosen: int, full: int, fix: str) -> Iterator[Finding]:
    """For a context of our choosing."""
    minimum = draft.request.settings.min_context
    if minimum is not None and chosen < minimum:
        cause = "fit" if minimum <= full else f"fit, of the model's {full:,}"
        message = f"only {chosen:,} tokens {cause}, and PREFLIGHT_MIN_CONTEXT is {minimum:,}"
        fix = (
            f"{fix}, or set `PREFLIGHT_MIN_CONTEXT={chosen}`"
            if minimum <= full
            else f"set `PREFLIGHT_MIN_CONTEXT={chosen}`, or serve a model with a longer context"
        )
        yield error("context.minimum", message, fix)


def check_chat_template(draft: AnyDraft, *flags: str) -> Iterator[Finding]:
    """`flags` supply a template, or make one needless. The first is the one to advise."""
    model = draft.model
    if (
        model
        and model.task == "generate"
        and not model.has_chat_template
        and not draft.args.has(*flags)
    ):
        message = "the model has no chat template, so chat requests will fail or be misformatted"
        fix = f"pass `{flags[0]} FILE`, or use only /v1/completions"
        yield warning("model.no-chat-template", message, fix)
