"""Work out how a build of llama.cpp behaves from the flags and defaults that it lists."""

from typing import NamedTuple

from entrypoint.engines.llama.arguments.grammar import DOWNLOADS, LlamaDraft, grammar_of


class Build(NamedTuple):
    """These are the defaults and behaviours that differ between builds."""

    default_context: int  # A value of 0 means the model's own context.
    automatic_slots: bool  # By default there are four slots, which share one KV pool.
    flash_by_default: bool
    # The output layer is the first to go to the GPU. This came in December 2025, as did
    # `-ngl auto`.
    output_layer_first: bool
    latent_values: bool  # MLA models keep a V cache too, as they did until about December 2025.
    checkpoint_flag: str | None
    default_checkpoints: int
    default_cache_mib: int
    has_fit: bool
    shares_hub_cache: bool  # Downloads go to the hub's usual cache, as in 9222 and not in 6191.
    # The next four came within weeks of --load-mode, in July 2026, and have no flag of their own.
    caps_cache_strictly: bool  # The prompt cache never overshoots --cache-ram.
    checkpoints_only_window: bool  # A checkpoint holds the window, not the whole sliding cache.
    reads_config: bool  # The build reads config.ini.
    downloads_on_request: bool  # A router downloads models, so it is useful without any.
    # Build 11669 does the next two, and build 9222 does not.
    fits_context_per_slot: bool  # With --fit, each separate slot starts from a full context.
    reserves_few_logits: bool  # Logits take one row for each slot, not for each token.


def build_of(draft: LlamaDraft) -> Build:
    grammar = grammar_of(draft)

    def number(name: str | None) -> int:
        default = grammar.default(name or "")
        return int(default) if default.isdecimal() else 0

    names = ("--ctx-checkpoints", "--swa-checkpoints")
    checkpoint_flag = next((name for name in names if name in grammar.synopses), None)
    flash = grammar.synopses.get("--flash-attn")
    has_load_mode = "--load-mode" in grammar.synopses
    return Build(
        default_context=number("--ctx-size"),
        automatic_slots=grammar.default("--parallel") == "-1",
        flash_by_default=bool(flash and flash.values),
        output_layer_first=grammar.default("--n-gpu-layers") == "auto",
        latent_values=grammar.default("--n-gpu-layers") != "auto",
        checkpoint_flag=checkpoint_flag,
        default_checkpoints=number(checkpoint_flag),
        default_cache_mib=number("--cache-ram"),
        has_fit="--fit" in grammar.synopses,
        shares_hub_cache="--spec-draft-hf" in grammar.flags,
        caps_cache_strictly=has_load_mode,
        checkpoints_only_window=has_load_mode,
        reads_config=has_load_mode,
        downloads_on_request=has_load_mode,
        reserves_few_logits=has_load_mode,
        fits_context_per_slot="--kv-unified-per-slot" in grammar.synopses,
    )


def lists(draft: LlamaDraft, flag: str | None) -> bool:
    """Return whether this build is known to have the flag. After a failed probe, none is known.

    Call this before adding a flag that some supported build lacks.
    """
    grammar = grammar_of(draft)
    return grammar.listed.yes and flag in grammar.flags


def fit_is_on(draft: LlamaDraft) -> bool:
    return build_of(draft).has_fit and draft.args.switch("--fit") is not False


def is_router(draft: LlamaDraft) -> bool:
    """Return whether the server starts without a model, and so routes among several.

    A flag that the launcher added to a router would override every model's preset.
    """
    return not draft.args.has("--model", *DOWNLOADS) and not has_preset_model(draft)


def has_preset_model(draft: LlamaDraft) -> bool:
    """Return whether a built-in preset, such as --fim-qwen-7b-default, chooses the model."""
    names = (option.name for option in draft.args.options if option.name != "--spec-default")
    return any(name.endswith(("-default", "b-spec")) for name in names)
