"""Check --max-lora-rank, and check the ranks of LoRA adapters against it."""

from collections.abc import Iterator
from typing import NamedTuple

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change, error, warning
from entrypoint.engines.vllm.arguments.defaults import uses_lora
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import lora
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Size

# --max-lora-rank takes these values, from vLLM's LoRAConfig. Later releases take more.
CAPS = (8, 16, 32, 64)
LATER_CAPS = {
    traits.RANK_OF_ONE: (1,),
    traits.RANKS_TO_256: (128, 256),
    traits.RANKS_TO_512: (320, 512),
}


class Adapter(NamedTuple):
    path: str  # This is the path as the user typed it.
    rank: int
    highest_rank: int  # Some modules may have a rank of their own, in `rank_pattern`.
    size: Size


def _caps(draft: VllmDraft) -> list[int]:
    """Return the values that this release accepts for --max-lora-rank, in ascending order."""
    release = release_of(draft)
    later = (caps for trait, caps in LATER_CAPS.items() if release.has(trait).likely)
    return sorted(sum(later, CAPS))


def _cap_for(draft: VllmDraft, rank: int) -> SetFlag | None:
    """Return the smallest --max-lora-rank that allows `rank`, or None if no value does."""
    cap = next((cap for cap in _caps(draft) if cap >= rank), None)
    return SetFlag(lora.MAX_RANK, cap) if cap else None


def check_cap(draft: VllmDraft) -> Iterator[Finding]:
    """Refuse a --max-lora-rank that this release does not accept."""
    given = draft.args.integer(lora.MAX_RANK)
    if given is None or not uses_lora(draft):
        return
    if given not in (caps := _caps(draft)):
        message = f"{lora.MAX_RANK} takes only {', '.join(map(str, caps))}, not {given}"
        fix = Fix("pass ", _cap_for(draft, given) or SetFlag(lora.MAX_RANK, caps[-1]))
        yield error(
            codes.LORA_RANK,
            message,
            fix,
            rests_on=runs_as_read(draft),
            about=lora.MAX_RANK,
            cap=given,
        )


def check_ranks(draft: VllmDraft, adapters: list[Adapter]) -> Iterator[Finding]:
    """Handle an adapter whose rank is above the limit.

    Raise --max-lora-rank if the user left it unset, but only warn if several pods must agree on it.
    Refuse if the user set it, or if no value is high enough.
    """
    release, cap = release_of(draft), lora.rank_cap(draft)
    widest = max(adapters, key=lambda adapter: adapter.highest_rank)
    rank = widest.highest_rank
    if rank <= cap:
        return
    cause = f"the adapter {widest.path} has rank {rank}, but {lora.MAX_RANK} allows at most {cap}"
    flag = _cap_for(draft, rank)
    if flag and not draft.args.has(lora.MAX_RANK):
        if topology_of(draft).must_agree:
            everywhere = Fix("pass ", flag, " on every pod")
            yield warning(
                codes.LORA_RANK, cause, everywhere, about=lora.MAX_RANK, rank=rank, cap=cap
            )
        else:
            message = f"{flag}: the adapter {widest.path} has rank {rank}, and the default is {cap}"
            yield change(codes.LORA_RANK, message, flag, about=lora.MAX_RANK, rank=rank, cap=cap)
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
        .unless(
            draft.args.switch("--headless"),
            "a headless pod loads only the adapters that the API server asks for",
        )
    )
    merge = f"merge the adapter into the model, as {release} takes no rank above {_caps(draft)[-1]}"
    fix = Fix("pass ", flag) if flag else Fix(merge)
    yield error(
        codes.LORA_RANK, cause, fix, rests_on=fails, about=lora.MAX_RANK, rank=rank, cap=cap
    )
