"""Which of the host's weights the kernel cannot reclaim: repacked, locked or unmapped ones."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Reword, SetFlag
from entrypoint.core.finding import Finding, repair
from entrypoint.engines.llama.arguments.grammar import (
    LOAD_SWITCHES,
    LlamaDraft,
    grammar_of,
    not_taken,
)
from entrypoint.engines.llama.memory.placement import devices_in_use
from entrypoint.model.facts import Gguf

# By CPU feature, from ggml 0.27's repack.cpp and amx/common.h.
REPACKED_TYPES = {
    "avx2": ("q4_0", "q4_k", "iq4_nl", "mxfp4"),
    "avx512f": ("q2_k",),
    "amx_int8": ("q4_1", "q8_0", "q5_k", "q6_k", "iq4_xs"),
    "asimddp": ("q4_0", "q4_k", "q5_k", "q6_k", "iq4_nl", "mxfp4", "q8_0", "q1_0"),
}
USUAL_FEATURES = ("avx2",)
AS_SWITCHES = {
    "auto": (),
    "mmap": (),
    "none": ("--no-mmap",),
    "mlock": ("--no-mmap", "--mlock"),
    "mmap+mlock": ("--mlock",),
    "dio": ("--no-mmap",),  # 6191 has no --direct-io
}


def load_mode(draft: LlamaDraft) -> str:
    args = draft.args
    switches = {name: args.switch(name) for name in ("--mmap", "--mlock", "--direct-io")}
    return args.text("--load-mode") or _mode_of(switches)


def _mode_of(switches: dict[str, bool | None]) -> str:
    is_mapped = switches.get("--mmap") is not False
    if switches.get("--mlock"):
        return "mmap+mlock" if is_mapped else "mlock"
    if switches.get("--direct-io"):
        return "dio"
    return "mmap" if is_mapped else "none"


def repacked_bytes(draft: LlamaDraft, model: Gguf) -> int:
    """Whether a build repacks at all cannot be asked; the official ones do."""
    # Beside a GPU, the host's weights stay as they are, for the GPU to copy.
    beside_gpu = devices_in_use(draft) and not draft.args.has("--no-host")
    if beside_gpu or draft.args.switch("--repack") is False:
        return 0
    features = draft.machine.cpu.flags or USUAL_FEATURES
    kinds = {kind for feature in features for kind in REPACKED_TYPES.get(feature, ())}
    return sum(size for kind, size in model.matrices.items() if kind in kinds)


def follow_load_mode(draft: LlamaDraft) -> Iterator[Finding]:
    """--load-mode took the place of three switches."""
    args, grammar = draft.args, grammar_of(draft)
    lacked = [option for option in args.typed if option.flag is None]
    if "--load-mode" not in grammar.flags:
        for option in (option for option in lacked if option.name in ("--load-mode", "-lm")):
            if (words := AS_SWITCHES.get(option.value or "")) is not None:
                outcome = f"it is now `{' '.join(words)}`" if words else "it is dropped"
                cause, edit = not_taken(option), Reword(option.words, words)
                yield repair(codes.ARGS_REMOVED, cause, outcome, edit, rests_on=grammar.listed)
    elif old := [option for option in lacked if option.name.replace("_", "-") in LOAD_SWITCHES]:
        switches = dict(LOAD_SWITCHES[option.name.replace("_", "-")] for option in old)
        mode = [] if args.has("--load-mode") else [SetFlag("--load-mode", _mode_of({**switches}))]
        yield repair(
            codes.ARGS_REMOVED,
            f"this build does not take {' or '.join(option.name for option in old)}",
            f"the start has `{mode[0]}`" if mode else "--load-mode stands alone",
            *(option.dropped() for option in old),
            *mode,
            rests_on=grammar.listed,
        )
