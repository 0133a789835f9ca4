"""Share the host's memory out among context, slots and caches, where the defaults do not fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

from entrypoint.engines.llama.arguments.grammar import LlamaDraft, sets_context
from entrypoint.engines.llama.arguments.modes import LONGEST_WHOLE_INPUT, needs_whole_input
from entrypoint.engines.llama.certainty import unmodelled_placement
from entrypoint.engines.llama.memory.auto_fit import predicted
from entrypoint.engines.llama.memory.footprint import footprint, with_margin
from entrypoint.engines.llama.memory.layout import CELL_STEP, Layout
from entrypoint.model.facts import Gguf
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import MIB, largest

# These are choices, not measurements. docs/sizing.md gives the order in which they are met.
LEAST_CONTEXT, MODEST_CONTEXT, AMPLE_CONTEXT = 2048, 4096, 8192
USERS, SHORT_CHAT, LONG_CHAT = 8, 512, 2048  # what a small and a useful prompt cache hold
SMALL_CACHE_SHARE = 8  # of the budget, at most
# A turn makes two, or three where it is long. The last serves the next turn, and the first lets
# another user share the system prompt.
MODEST_CHECKPOINTS, USEFUL_CHECKPOINTS = 2, 3
LEAST_SLOTS = 2  # a request for `"n": 2` takes two


@dataclass(frozen=True)
class Shares:
    context: int  # of one request
    slots: int
    cache_mib: int = 0
    checkpoints: int = 1


Stage = tuple[Literal["context", "slots", "cache_mib", "checkpoints"], int]


def lean(draft: LlamaDraft, layout: Layout) -> Layout:
    """With the least caches that we would leave it. One checkpoint saves reprocessing a turn."""
    has_checkpoints = draft.args.has(layout.build.checkpoint_flag or "")
    return replace(
        layout,
        checkpoints=layout.checkpoints if has_checkpoints else min(1, layout.checkpoints),
        cache_bytes=layout.cache_bytes if draft.args.has("--cache-ram") else 0,
    )


def useful_cache(layout: Layout, tokens: int = LONG_CHAT) -> int:
    return min(USERS * layout.saved_bytes(tokens), layout.build.default_cache_mib * MIB)


def host_budget(draft: LlamaDraft, layout: Layout) -> int | None:
    """What the host may hold."""
    budget, memory = memory_budget(draft).budget, draft.machine.memory
    if budget is None:
        return None
    held = footprint(layout, None)
    if layout.model.in_memory:  # mapping a file of a tmpfs takes nothing more
        charged = (memory.used or 0) if memory_budget(draft).limited else held.mapped
        budget += min(held.mapped, charged)
    if held.borrowed and memory.host_room:
        budget = min(budget, max(0, memory.host_room - held.borrowed))
    return budget


@dataclass(frozen=True)
class Sharing:
    draft: LlamaDraft
    default: Layout  # lean
    budget: int | None
    # Where the bare server starts, its slots go on sharing one pool. Elsewhere each gets its own,
    # as requests that overflow a short pool all fail together.
    starts_bare: bool

    @classmethod
    def of(cls, draft: LlamaDraft, model: Gguf) -> "Sharing":
        default = lean(draft, predicted(draft, model))
        budget = host_budget(draft, default)
        bare = replace(draft, args=replace(draft.args, words=draft.request.invocation.words))
        return cls(draft, default, budget, footprint(predicted(bare, model), budget).can_load())

    @cached_property
    def leaves_context(self) -> bool:
        """A context that the GPU allows is cut only where the host cannot hold its part."""
        held = footprint(self.default, self.budget)
        return self.default.placement.uses_gpu and (held.fits_host() or not held.host.kv_cache)

    @property
    def sizes_cache(self) -> bool:
        is_given = self.draft.args.has("--cache-ram")
        return not (is_given or self.default.embeddings or self.leaves_context)

    @property
    def keeps_slots(self) -> bool:
        layout = self.default
        is_given = self.draft.args.has("--parallel") or not layout.build.automatic_slots
        return is_given or self.starts_bare or layout.placement.uses_gpu

    def laid_out(self, shares: Shares) -> Layout:
        layout, args = self.default, self.draft.args
        if self.sizes_cache:
            layout = replace(layout, cache_bytes=shares.cache_mib * MIB)
        if not args.has(layout.build.checkpoint_flag or ""):
            checkpoints = min(shares.checkpoints, layout.build.default_checkpoints)
            layout = replace(layout, checkpoints=checkpoints)
        if sets_context(self.draft):
            return layout
        if not self.keeps_slots:
            layout = replace(layout, slots=shares.slots, unified=bool(args.switch("--kv-unified")))
        streams = layout.streams if layout.build.automatic_slots else layout.slots
        layout = replace(layout, pool=shares.context * streams)
        # A dedicated embedder cannot use more context than one micro-batch holds.
        is_embedder = needs_whole_input(self.draft) and layout.model.task != "generate"
        if is_embedder and not args.has("--ubatch-size", "--batch-size"):
            ubatch = max(layout.ubatch, min(shares.context, LONGEST_WHOLE_INPUT))
            layout = replace(layout, ubatch=ubatch, batch=max(ubatch, layout.batch))
        return layout

    def at(self, context: int) -> Layout:
        return self.laid_out(Shares(context, self.default.slots))

    def with_useful_caches(self, context: int) -> Layout:
        cache_mib = self._useful_cache_mib
        return self.laid_out(Shares(context, self.default.slots, cache_mib, USEFUL_CHECKPOINTS))

    @property
    def _useful_cache_mib(self) -> int:
        shares = Shares(LONG_CHAT, self.default.slots, checkpoints=USEFUL_CHECKPOINTS)
        return useful_cache(self.laid_out(shares)) // MIB

    @property
    def small_cache_mib(self) -> int:
        most = (self.budget or 0) // SMALL_CACHE_SHARE
        return min(useful_cache(self.default, SHORT_CHAT), most) // MIB

    @property
    def _least_slots(self) -> int:
        return 1 if self.default.embeddings else LEAST_SLOTS

    @cached_property
    def _modest_context(self) -> int:
        """Longer where tokens are cheap, as they are for sliding-window and hybrid models."""

        def is_cheap(tokens: int) -> bool:
            held = footprint(self.laid_out(Shares(tokens, self._least_slots)), None)
            return held.host.kv_cache <= (self.budget or 0) // SMALL_CACHE_SHARE

        return max(MODEST_CONTEXT, largest(AMPLE_CONTEXT, CELL_STEP, is_cheap))

    def least(self) -> Layout:
        """The least that is worth serving with."""
        wanted = self._modest_context if self.starts_bare else LEAST_CONTEXT
        if needs_whole_input(self.draft):
            wanted = self.default.ubatch
        context = min(self.default.context, wanted)
        shares = Shares(context, self._least_slots)
        if self.starts_bare:
            shares = Shares(context, shares.slots, self.small_cache_mib, MODEST_CHECKPOINTS)
        return self.laid_out(shares)

    def room(self) -> int | None:
        """The budget, and such room of the mapped weights as that least needs."""
        if self.budget is None:
            return None
        if unmodelled_placement(self.draft):
            # Any weight may be on the host, or none. Either way the caches get a small share.
            host = footprint(self.default, None).host
            elsewhere = self.default.model.weights - host.weights
            small = with_margin(host.total + self.budget // SMALL_CACHE_SHARE)
            return max(self.budget - elsewhere, small)
        held = footprint(self.least(), None)
        need = with_margin(held.host.total)
        reclaimable = 0 if self.default.model.in_memory else held.mapped
        return max(self.budget, min(need, self.budget + reclaimable))

    def _stages(self, most: int) -> Iterator[Stage]:
        minimum = self.draft.request.settings.min_context or 0
        yield "context", min(most, max(self._modest_context, minimum))
        yield "checkpoints", MODEST_CHECKPOINTS
        # A cache that can overshoot takes two whole contexts, which are better spent on slots.
        if self.keeps_slots or self.default.build.caps_cache_strictly:
            yield "cache_mib", self.small_cache_mib
        yield "context", min(most, AMPLE_CONTEXT)
        yield "checkpoints", USEFUL_CHECKPOINTS
        yield "cache_mib", self._useful_cache_mib
        if not self.default.embeddings:
            yield "slots", self.default.slots
        yield "context", most

    def best(self, most: int) -> Layout:
        """Each stage grows one share as far as it fits. The context waits for those before it."""
        room = self.room()

        def fits(shares: Shares, name: str, size: int) -> bool:
            return footprint(self.laid_out(replace(shares, **{name: size})), room).fits_host()

        minimum = self.draft.request.settings.min_context or 0
        shares = Shares(min(most, CELL_STEP), self._least_slots)
        if minimum and not fits(shares, "context", min(most, minimum)):
            shares = replace(shares, slots=1)
        is_short, caps_strictly = False, self.default.build.caps_cache_strictly
        for name, goal in self._stages(most):
            # Where an older build's cache cannot be had at all, its share would lie idle.
            is_idle = self.sizes_cache and not (shares.cache_mib or caps_strictly)
            if name == "context" and is_short and not is_idle:
                break
            step = CELL_STEP if name == "context" else 1
            reached = largest(goal, step, partial(fits, shares, name))
            shares = replace(shares, **{name: max(reached, getattr(shares, name))})
            is_short = is_short or reached < goal
        return self.laid_out(shares)
