"""What refusals and overwrites of a vLLM start rest on, beyond one fact of their own."""

from entrypoint.certainty import Known
from entrypoint.engines.vllm.flags import ever_known
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.kv import is_modelled
from entrypoint.model.facts import Checkpoint


def runs_as_read(draft: VllmDraft) -> Known:
    """Whether the engine will do what its checked releases do with these arguments."""
    release = release_of(draft)
    flags = [option.name for option in draft.args.options if option.flag]
    unread = [name for name in flags if name not in ever_known()]
    return (
        (release.checked & draft.args.understood)
        .unless(unread, f"we do not know what {', '.join(unread)} does")
        .unless(release.install.platform_plugins, "a platform plugin may take over")
    )


def cache_is_known(draft: VllmDraft, model: Checkpoint) -> Known:
    return runs_as_read(draft) & is_modelled(draft, model)
