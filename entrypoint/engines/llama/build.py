"""What depends on llama.cpp's version, told from the flags and defaults that a build lists."""

from dataclasses import dataclass

from entrypoint.engines.llama.grammar import DOWNLOADS, LlamaDraft, grammar_of


@dataclass(frozen=True)
class Build:
    default_context: int  # 0 is the model's own
    automatic_slots: bool  # four, which share one KV pool
    flash_by_default: bool
    output_layer_first: bool  # onto the GPU; since December 2025, as is `-ngl auto`
    latent_values: bool  # MLA kept a V cache too, until about then
    checkpoint_flag: str | None
    default_checkpoints: int
    default_cache_mib: int


def build_of(draft: LlamaDraft) -> Build:
    grammar = grammar_of(draft)

    def number(name: str | None) -> int:
        default = grammar.default(name or "")
        return int(default) if default.isdecimal() else 0

    names = ("--ctx-checkpoints", "--swa-checkpoints")
    checkpoint_flag = next((name for name in names if name in grammar.synopses), None)
    flash = grammar.synopses.get("--flash-attn")
    return Build(
        default_context=number("--ctx-size"),
        automatic_slots=grammar.default("--parallel") == "-1",
        flash_by_default=bool(flash and flash.values),
        output_layer_first=grammar.default("--n-gpu-layers") == "auto",
        latent_values=grammar.default("--n-gpu-layers") != "auto",
        checkpoint_flag=checkpoint_flag,
        default_checkpoints=number(checkpoint_flag),
        default_cache_mib=number("--cache-ram"),
    )


def is_router(draft: LlamaDraft) -> bool:
    """Then any flag of ours would override every model's preset."""
    return not draft.args.has("--model", *DOWNLOADS) and not has_preset_model(draft)


def has_preset_model(draft: LlamaDraft) -> bool:
    names = (option.name for option in draft.args.options if option.name != "--spec-default")
    return any(name.endswith(("-default", "b-spec")) for name in names)
