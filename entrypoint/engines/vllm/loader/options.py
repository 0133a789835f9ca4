"""The arguments of a start that decide which files it reads."""

from entrypoint.engines.vllm import rope, traits
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.loader.loading import Loading


def loading_of(draft: VllmDraft) -> Loading:
    args, release = draft.args, release_of(draft)
    ignored = args.find("--ignore-patterns")
    return Loading(
        load_format=(args.text("--load-format") or "auto").lower(),
        prefers_consolidated=release.has(traits.PREFERS_CONSOLIDATED).likely,
        ignored=ignored.values if ignored else (),
        own_tokenizer=not (
            args.has("--tokenizer", "--tokens-only") or args.switch("--skip-tokenizer-init")
        ),
        remote_code=bool(args.switch("--trust-remote-code")),
        builtin=release.install.architectures,
        own_configs=release.install.configs or (),
        overrides=args.mapping("--hf-overrides") | rope.overrides_of(draft),
    )
