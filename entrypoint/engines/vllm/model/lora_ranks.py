"""Hold the ranks of LoRA adapters against --max-lora-rank."""

from collections.abc import Iterator
from typing import NamedTuple

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change, error, warning
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import lora
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Size

# What --max-lora-rank takes, from vLLM's LoRAConfig.
CAPS = (8, 16, 32, 64)
LATER_CAPS = {
    traits.RANK_OF_ONE: (1,),
    traits.RANKS_TO_256: (128, 256),
    traits.RANKS_TO_512: (320, 512),
}


class Adapter(NamedTuple):
    path: str  # as it was typed
    rank: int
    highest_rank: int  # some modules may have their own
    size: Size


def _caps(draft: VllmDraft) -> list[int]:
    release = release_of(draft)
    later = (caps for trait, caps in LATER_CAPS.items() if release.has(trait).likely)
    return sorted(sum(later, CAPS))


def _cap_for(draft: VllmDraft, rank: int) -> SetFlag | None:
    cap = next((cap for cap in _caps(draft) if cap >= rank), None)
    return SetFlag(lora.MAX_RANK, cap) if cap else None


def check_cap(draft: VllmDraft) -> Iterator[Finding]:
    given = draft.args.integer(lora.MAX_RANK)
    if given is None or not draft.args.switch(lora.ENABLE):
        return
    if given not in (caps := _caps(draft)):
        message = f"{lora.MAX_RANK} takes only {', '.join(map(str, caps))}, and not {given}"
        fix = Fix("pass ", _cap_for(draft, given) or SetFlag(lora.MAX_RANK, caps[-1]))
        yield error(codes.LORA_RANK, message, fix, rests_on=runs_as_read(draft), cap=given)


def check_ranks(draft: VllmDraft, adapters: list[Adapter]) -> Iterator[Finding]:
    release, cap = release_of(draft), lora.rank_cap(draft)
    widest = max(adapters, key=lambda adapter: adapter.highest_rank)
    rank = widest.highest_rank
    if rank <= cap:
        return
    cause = f"the adapter {widest.path} has rank {rank}, and vLLM is set to take at most {cap}"
    flag = _cap_for(draft, rank)
    if flag and not draft.args.has(lora.MAX_RANK):
        if topology_of(draft).must_agree:
            everywhere = Fix("pass ", flag, " on every pod")
            yield warning(codes.LORA_RANK, cause, everywhere, rank=rank, cap=cap)
        else:
            message = f"{flag}: the adapter {widest.path} has rank {rank}, and the default is {cap}"
            yield change(codes.LORA_RANK, message, flag, rank=rank, cap=cap)
        return
    is_checked = release.has(traits.CHECKS_RANK_PATTERN).yes or any(
        adapter.rank > cap for adapter in adapters
    )
    fails = (
        runs_as_read(draft)
        .unless(
            not (is_checked and release.has(traits.LOADS_ADAPTERS_AT_START).yes),
            f"{release} may start, and fail only the requests for that adapter",
        )
        .unless(draft.args.switch("--headless"), "a pod with no API server is told what to load")
    )
    merge = f"merge it into the model, as {release} takes no rank above {_caps(draft)[-1]}"
    fix = Fix("pass ", flag) if flag else Fix(merge)
    yield error(codes.LORA_RANK, cause, fix, rests_on=fails, rank=rank, cap=cap)
