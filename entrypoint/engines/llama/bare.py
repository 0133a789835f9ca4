"""The checks that judge a start which has none of our sizes."""

from collections.abc import Iterator, Sequence

from entrypoint.engines.llama import checks
from entrypoint.engines.llama.doubts import is_laid_out, unsized_by
from entrypoint.engines.llama.fitting import predicted
from entrypoint.engines.llama.grammar import LlamaDraft
from entrypoint.engines.llama.memory import footprint
from entrypoint.plan import Finding, error
from entrypoint.rules.resources import memory_room
from entrypoint.rules.running import Step
from entrypoint.units import human


def bare_checks(draft: LlamaDraft) -> Sequence[Step]:
    return (checks.check_memory, _check_load, checks.check_router)


def _check_load(draft: LlamaDraft) -> Iterator[Finding]:
    """Too little to refuse a start on, as not every build repacks; enough for a forecast."""
    if draft.model is None or unsized_by(draft):
        return
    held = footprint(predicted(draft, draft.model), None)
    needed = held.at_load + held.host.overheads["process"]
    if memory_room(draft).overflows(needed):
        message = f"loading keeps {human(needed)} resident"
        known = is_laid_out(draft, draft.model)
        yield error("memory.too-small", message, "let the launcher size it", rests_on=known)
