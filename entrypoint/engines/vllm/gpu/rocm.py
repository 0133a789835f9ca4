"""Check that a ROCm build can reach its GPUs.

These checks only warn, because the probe for AMD GPUs has not been run on a real one.
"""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, UnsetEnv
from entrypoint.core.finding import Finding, warning
from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.engines.vllm.gpu.devices import visible_gpus
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.machine.gpu.visibility import CHOOSE_GPUS, CUDA_VISIBLE, HIP_VISIBLE
from entrypoint.rules import platform_fixes


def require_gpus(draft: VllmDraft) -> Iterator[Finding]:
    """Warn if fewer GPUs are visible than there are workers on this machine."""
    topology, count = topology_of(draft), len(visible_gpus(draft))
    if not draft.machine.gpus or topology.ray or topology.workers <= count:
        return
    names = [name for name in CHOOSE_GPUS if name in draft.env]
    if count == 0:
        given = " and ".join(f"{name}={draft.env[name]}" for name in names)
        fix = Fix("unset ", tuple(map(UnsetEnv, names)), "; a container numbers its GPUs from 0")
        yield warning(
            codes.GPU_NONE, f"every GPU of this container is hidden by {given}", fix, about=names
        )
    elif not topology.is_front_end:
        message = f"{topology.workers} workers need a GPU each, and this container has {count}"
        fix = Fix(
            platform_fixes.give_amd_gpus(draft.machine, topology.workers),
            ", or lower the parallel sizes",
        )
        yield warning(codes.GPU_TOO_FEW, message, fix, needed=topology.workers, gpus=count)


def check_visibility(draft: VllmDraft) -> Iterator[Finding]:
    """Warn if the HIP and CUDA variables choose different GPUs."""
    hip, cuda = draft.env.get(HIP_VISIBLE), draft.env.get(CUDA_VISIBLE)
    if hip and cuda and hip != cuda:
        message = f"{HIP_VISIBLE}={hip} and {CUDA_VISIBLE}={cuda} differ, which vLLM rejects"
        yield warning(
            codes.GPU_VISIBILITY,
            message,
            Fix("unset ", UnsetEnv(CUDA_VISIBLE)),
            about=(HIP_VISIBLE, CUDA_VISIBLE),
        )
