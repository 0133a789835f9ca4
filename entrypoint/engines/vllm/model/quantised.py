"""Check that tensor parallelism can split a quantised checkpoint."""

import math
from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import unknown
from entrypoint.core.finding import Finding, error
from entrypoint.engines.vllm.arguments.defaults import load_format
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import UNSPLIT_METHOD, can_split, topology_of
from entrypoint.engines.vllm.parallel.topology_checks import use_split, use_valid_split

GROUPED = ("awq", "gptq")  # These methods give each group of weights one scale.
TENSOR_PARALLEL = "--tensor-parallel-size"


def check_groups(draft: VllmDraft) -> Iterator[Finding]:
    """Warn if the tensor-parallel size would cut through a group of quantised weights."""
    model, topology = draft.model, topology_of(draft)
    if model is None or model.quantization not in GROUPED or model.moe or not model.group_size:
        return
    groups, rest = divmod(model.feed_forward, model.group_size)
    if rest or groups % topology.tp == 0 or not can_split(model, topology.tp):
        return
    tp = math.gcd(groups, topology.tp)
    message = (
        f"{TENSOR_PARALLEL} {topology.tp} does not divide the {groups} groups in which the"
        " feed-forward weights are quantised"
    )
    fix = use_split(tp, 1 if model.lacks_stages else topology.shards // tp)
    fails = unknown("some kernels pad an incomplete group")
    yield error(codes.PARALLEL_INVALID, message, fix, rests_on=fails, about=TENSOR_PARALLEL)


def check_unsplit(draft: VllmDraft) -> Iterator[Finding]:
    """Refuse tensor parallelism for a bitsandbytes checkpoint, if this release cannot split it."""
    model, topology, release = draft.model, topology_of(draft), release_of(draft)
    if model is None or model.quantization != UNSPLIT_METHOD or topology.tp == 1:
        return
    loader = load_format(draft)
    fails = (
        (release.has(traits.KEEPS_BITSANDBYTES_WHOLE) & runs_as_read(draft))
        .unless(
            loader not in ("auto", UNSPLIT_METHOD), f"the {loader} loader may split the weights"
        )
        .unless(release.install.general_plugins, "a plugin may split the weights")
    )
    message = f"{TENSOR_PARALLEL} {topology.tp} cannot split weights that {UNSPLIT_METHOD} saved"
    yield error(
        codes.PARALLEL_INVALID,
        message,
        use_valid_split(model, topology),
        rests_on=fails,
        about=TENSOR_PARALLEL,
    )
