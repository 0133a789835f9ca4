"""Read the settings of speculative decoding, and work out the layers that it adds to the cache."""

from dataclasses import replace
from typing import NamedTuple

from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.model.facts import Checkpoint, Layer
from entrypoint.model.hf.layers import USUAL_TAPS

CONFIG = "--speculative-config"
FLAGS = (CONFIG, "--spec-method", "--spec-model", "--speculative-model")
# These methods propose text that was seen before, so they need no model.
LOOKUPS = ("ngram", "[ngram]", "ngram_gpu", "suffix")


class Speculation(NamedTuple):
    """These are the settings of speculative decoding, from the JSON config or the single flags."""

    flag: str  # This flag turned speculation on.
    method: str
    drafter: str | None  # This names the draft model, if it is a separate checkpoint.
    revision: str | None
    tokens: int  # Each step proposes this many tokens.
    tp: int | None  # This is the drafter's tensor-parallel size, if it is set.

    @property
    def uses_own_layers(self) -> bool:
        """Return whether the model drafts with its own multi-token prediction (MTP) layers."""
        return self.drafter is None and self.method.endswith("mtp")


def speculation_of(draft: VllmDraft) -> Speculation | None:
    """Return the settings of speculative decoding, or None if the start does not use it."""
    args = draft.args
    flag = args.in_use(*FLAGS)
    if flag is None:
        return None
    settings = args.mapping(CONFIG)

    def text(key: str, *flags: str) -> str:
        return args.text(*flags) or str(settings.get(key) or "")

    def count(key: str, *flags: str) -> int | None:
        digits = text(key, *flags)[:9]
        return int(digits) if digits.isdecimal() else None

    model = text("model", "--spec-model", "--speculative-model")
    method = text("method", "--spec-method")
    if model in LOOKUPS:
        method = method or model
    is_own = method.endswith("mtp") and draft.model and model.rstrip("/") == draft.model.name
    return Speculation(
        flag=flag,
        method=method,
        drafter=model if model and method not in LOOKUPS and not is_own else None,
        revision=text("revision") or None,
        tokens=count("num_speculative_tokens", "--spec-tokens", "--num-speculative-tokens") or 1,
        tp=count("draft_tensor_parallel_size", "--speculative-draft-tensor-parallel-size"),
    )


def unsized_speculation(draft: VllmDraft, model: Checkpoint) -> str | None:
    """Return the speculation flag if the drafter's layers are unknown, and otherwise None."""
    speculation = speculation_of(draft)
    if speculation is None or speculation.method in LOOKUPS or _drafting_layers(speculation, model):
        return None
    return speculation.flag


def unverified_speculation(draft: VllmDraft, model: Checkpoint) -> str | None:
    """Return the speculation flag if its effect on the KV cache is not verified, or else None.

    The verified case is a drafter that only adds layers, where every layer keeps every token.
    """
    speculation = speculation_of(draft)
    if speculation is None:
        return None
    layers = {*model.distinct_layers, *_drafting_layers(speculation, model)}
    is_plain = not any(layer.window or layer.recurrent or layer.compression for layer in layers)
    if not is_plain or (model.drafter and not model.drafter.verified):
        return speculation.flag
    return unsized_speculation(draft, model)


def with_drafting(draft: VllmDraft, model: Checkpoint) -> Checkpoint:
    """Return the model with the drafter's layers added, since both share one KV pool.

    The convolution state of each recurrent layer also grows to hold the proposed tokens.
    """
    speculation = speculation_of(draft)
    if speculation is None:
        return model
    layers = (
        replace(
            layer, conv_state=layer.conv_state * (USUAL_TAPS + speculation.tokens) // USUAL_TAPS
        )
        if layer.recurrent
        else layer
        for layer in model.layers + _drafting_layers(speculation, model)
    )
    return replace(model, layers=tuple(layers))


def _drafting_layers(speculation: Speculation, model: Checkpoint) -> tuple[Layer, ...]:
    """Return the layers that propose tokens. There are none for a lookup or an unread drafter."""
    if speculation.uses_own_layers:
        return model.predicting_layers
    return model.drafter.layers if model.drafter else ()
