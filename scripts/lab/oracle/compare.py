"""Compute the ratios of the launcher's figures to vLLM's, for each start of a case."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from entrypoint.engines.recognition import read_invocation
from entrypoint.engines.vllm.arguments import defaults, grammar
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.overhead import batch_of
from entrypoint.engines.vllm.memory.kv_cache import cache_of
from entrypoint.engines.vllm.memory.weights import least_on_one_worker
from entrypoint.engines.vllm.model.checkpoint import read_checkpoint
from entrypoint.engines.vllm.model.load_options import loading_of
from entrypoint.model.facts import Checkpoint
from entrypoint.model.files import Folder
from entrypoint.preflight import read_request
from lab.oracle import Answers
from lab.oracle.rehearsed import h100s
from lab.vllm import CURRENT

KV_TOLERANCE, WEIGHTS_TOLERANCE = 0.03, 0.05


@dataclass(frozen=True)
class Ratios:
    start: str
    length: float
    kv: float
    least_kv: float
    weights: float
    least_weights: float


def read(folder: Path, flags: str = "", remote: bool = False) -> Checkpoint:
    """Read the checkpoint in `folder`. With `remote`, read it as if it were on the hub."""
    model, findings = read_checkpoint(Folder(str(folder), remote), loading_of(draft_of(flags)))
    if model is None:
        raise ValueError(findings)
    return model


def draft_of(flags: str, release: str = CURRENT) -> grammar.VllmDraft:
    request = read_request(read_invocation(["model", *flags.split()]), {})
    return grammar.begin(request, h100s(release), ("vllm", "serve"))


def ratios(model: Checkpoint, answers: Answers) -> Iterator[Ratios]:
    for flags, theirs in answers.starts.items():
        draft, length = draft_of(flags, answers.release), theirs["length"]
        batched = batch_of(draft, model, length).tokens
        caches = (cache_of(draft, model, batched, by_window=thrifty) for thrifty in (False, True))
        kv, least_kv = (cache.blocks_for(length) * cache.block_bytes for cache in caches)
        yield Ratios(
            start=f"{answers.name} {flags}".strip(),
            length=(defaults.given_length(draft) or defaults.default_length(draft, model)) / length,
            kv=_ratio(kv, theirs["request_bytes"]),
            least_kv=_ratio(least_kv, theirs["request_bytes"]),
            weights=memory.weights_on_one_gpu(draft, model) / theirs["weights"],
            least_weights=least_on_one_worker(draft, model) / theirs["weights"],
        )


def _ratio(ours: int, theirs: int) -> float:
    """Divide our figure by vLLM's. Two zeros agree, because an encoder has no cache."""
    return 1.0 if ours == theirs else ours / max(1, theirs)


def faults(model: Checkpoint, answers: Answers) -> list[Ratios]:
    """Return the starts with an estimate out of tolerance, or a lower bound above vLLM's figure.

    A context length that differs from vLLM's is also a fault.
    """
    return [
        found
        for found in ratios(model, answers)
        if abs(found.kv - 1) > KV_TOLERANCE
        or abs(found.weights - 1) > WEIGHTS_TOLERANCE
        or max(found.least_kv, found.least_weights) > 1
        or found.length != 1
    ]
