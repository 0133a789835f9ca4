"""What depends on llama.cpp's version, told from the flags and defaults that a build lists."""

from typing import NamedTuple

from entrypoint.engines.llama.arguments.grammar import DOWNLOADS, LlamaDraft, grammar_of


class Build(NamedTuple):
    default_context: int  # 0 is the model's own
    automatic_slots: bool  # four, which share one KV pool
    flash_by_default: bool
    output_layer_first: bool  # onto the GPU; since December 2025, as is `-ngl auto`
    latent_values: bool  # MLA kept a V cache too, until about then
    checkpoint_flag: str | None
    default_checkpoints: int
    default_cache_mib: int
    has_fit: bool
    # These came within weeks of --load-mode, in July 2026, and have no flag of their own.
    caps_cache_strictly: bool
    checkpoints_only_window: bool  # and not the whole of a sliding-window cache
    reads_config: bool
    downloads_on_request: bool  # so a router with no model is of use
    # 11669 does these, and 9222 does not.
    fits_context_per_slot: bool
    reserves_few_logits: bool  # one row for each slot, and not for each token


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
        caps_cache_strictly=has_load_mode,
        checkpoints_only_window=has_load_mode,
        reads_config=has_load_mode,
        downloads_on_request=has_load_mode,
        reserves_few_logits=has_load_mode,
        fits_context_per_slot="--kv-unified-per-slot" in grammar.synopses,
    )


def lists(draft: LlamaDraft, flag: str | None) -> bool:
    """Ask before adding a flag that some supported build lacks. After a failed probe, no."""
    grammar = grammar_of(draft)
    return grammar.listed.yes and flag in grammar.flags


def fit_is_on(draft: LlamaDraft) -> bool:
    return build_of(draft).has_fit and draft.args.switch("--fit") is not False


def is_router(draft: LlamaDraft) -> bool:
    """Then any flag of ours would override every model's preset."""
    return not draft.args.has("--model", *DOWNLOADS) and not has_preset_model(draft)


def has_preset_model(draft: LlamaDraft) -> bool:
    names = (option.name for option in draft.args.options if option.name != "--spec-default")
    return any(name.endswith(("-default", "b-spec")) for name in names)
