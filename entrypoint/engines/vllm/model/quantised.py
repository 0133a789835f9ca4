"""Check that tensor parallelism can split a quantised checkpoint."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.finding import Finding, error
from entrypoint.engines.vllm.arguments.defaults import load_format
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import UNSPLIT_METHOD, topology_of
from entrypoint.engines.vllm.parallel.topology_checks import use_valid_split

TENSOR_PARALLEL = "--tensor-parallel-size"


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
