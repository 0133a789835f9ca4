"""Decide whether vLLM compiles the model and its helper functions on CPU."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import DropFlag, Fix, SetEnv, SetFlag
from entrypoint.core.finding import Finding, change, warning
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.cpu.binding import is_small
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import topology_of

COMPILATION = ("--enforce-eager", "--optimization-level", "--compilation-config")
EAGER = SetFlag("--enforce-eager")
# Even in eager mode, vLLM compiles a few helper functions when a request first needs them.
NO_COMPILING = SetEnv("TORCHDYNAMO_DISABLE", "1")
COMPILE_SWITCHES = (NO_COMPILING.name, "TORCH_COMPILE_DISABLE")


def is_eager(draft: VllmDraft) -> bool:
    """Return whether vLLM will run the model without compiling it."""
    return bool(draft.args.switch(EAGER.name)) or not release_of(draft).has(traits.CPU_V1).likely


def choose_compilation(draft: VllmDraft) -> Iterator[Finding]:
    """Turn compilation off where there is no compiler, or where the container is small.

    Pipeline stages and starts on several nodes are never changed, and only get warnings.
    """
    topology, no_compiler = topology_of(draft), draft.machine.compilers.cxx is False
    may_die = not release_of(draft).has(traits.CPU_EAGER_PIPELINE_DIES).is_ruled_out
    if topology.pp > 1 and draft.args.switch(EAGER.name) and may_die:
        message = "with --enforce-eager, pipeline stages on CPU crash on their first request"
        yield warning(
            codes.COMPILE_PIPELINE,
            message,
            Fix("leave out ", DropFlag(EAGER.name)),
            about=EAGER.name,
        )
    if is_eager(draft) or draft.args.has(*COMPILATION):
        return
    if topology.pp > 1 or topology.several_nodes:
        if no_compiler:
            message = "vLLM will compile the model, and there is no g++"
            yield warning(codes.COMPILE_NO_COMPILER, message, "install g++ in the image")
    elif no_compiler:
        yield change(
            codes.COMPILE_EAGER, f"{EAGER}: there is no C++ compiler", EAGER, about=EAGER.name
        )
    elif is_small(draft):
        message = f"{EAGER}: in a pod this small, compiling takes minutes to gain a sixth in speed"
        fix = Fix("pass ", SetFlag("--no-enforce-eager"), " to compile anyway")
        yield change(codes.COMPILE_EAGER, message, EAGER, fix=fix, about=EAGER.name)


def may_skip_helpers(draft: VllmDraft) -> bool:
    """Return whether the launcher may set NO_COMPILING.

    It may if the user set neither switch, and if only the helper functions would be affected.
    """
    is_unset = not any(name in draft.env for name in COMPILE_SWITCHES)
    compiles = release_of(draft).has(traits.COMPILES_FOR_LOGPROBS).likely
    return is_unset and compiles and is_eager(draft)


def skip_compiled_helpers(draft: VllmDraft) -> Iterator[Finding]:
    """Stop vLLM from compiling its helper functions if there is no compiler."""
    if draft.machine.compilers.cxx is False and may_skip_helpers(draft):
        message = f"{NO_COMPILING}: with no C++ compiler, a request for logprobs would crash vLLM"
        yield change(codes.COMPILE_EAGER, message, NO_COMPILING, about=NO_COMPILING.name)
