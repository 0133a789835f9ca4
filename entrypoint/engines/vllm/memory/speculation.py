"""What speculative decoding adds to a model: a drafter's weights, and its layers' cache."""

from dataclasses import replace
from typing import NamedTuple

from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.model.facts import Checkpoint, Layer
from entrypoint.model.hf.layers import USUAL_TAPS

CONFIG = "--speculative-config"
FLAGS = (CONFIG, "--spec-method", "--spec-model", "--speculative-model")
LOOKUPS = ("ngram", "[ngram]", "ngram_gpu", "suffix")  # they propose text that was seen before


class Speculation(NamedTuple):
    flag: str
    method: str
    drafter: str | None  # a checkpoint of its own
    revision: str | None
    tokens: int
    tp: int | None

    @property
    def uses_own_layers(self) -> bool:
        """The model's multi-token prediction (MTP) layers draft for it."""
        return self.drafter is None and self.method.endswith("mtp")


def speculation_of(draft: VllmDraft) -> Speculation | None:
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
    """The flag, where we cannot tell what drafts."""
    asked = speculation_of(draft)
    if asked is None or asked.method in LOOKUPS or _drafting_layers(asked, model):
        return None
    return asked.flag


def unverified_speculation(draft: VllmDraft, model: Checkpoint) -> str | None:
    """The flag, unless its cache is only more layers that keep every token."""
    asked = speculation_of(draft)
    if asked is None:
        return None
    layers = {*model.distinct_layers, *_drafting_layers(asked, model)}
    is_plain = not any(layer.window or layer.recurrent or layer.compression for layer in layers)
    if not is_plain or (model.drafter and not model.drafter.verified):
        return asked.flag
    return unsized_speculation(draft, model)


def with_drafting(draft: VllmDraft, model: Checkpoint) -> Checkpoint:
    """The model as the cache sees it: the drafter's layers share its pool."""
    asked = speculation_of(draft)
    if asked is None:
        return model
    layers = (
        replace(layer, conv_state=layer.conv_state * (USUAL_TAPS + asked.tokens) // USUAL_TAPS)
        if layer.recurrent
        else layer
        for layer in model.layers + _drafting_layers(asked, model)
    )
    return replace(model, layers=tuple(layers))


def _drafting_layers(asked: Speculation, model: Checkpoint) -> tuple[Layer, ...]:
    if asked.uses_own_layers:
        return model.predicting_layers
    return model.drafter.layers if model.drafter else ()
