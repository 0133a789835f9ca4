"""Choose the context, the slots and the micro-batch. Context comes before caches."""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint.certainty import fact
from entrypoint.changes import Fix, SetFlag
from entrypoint.engines.llama.grammar import LlamaDraft
from entrypoint.engines.llama.layout import CELL_STEP, DEFAULT_UBATCH, Layout, layout_of
from entrypoint.engines.llama.memory import footprint, host_margin
from entrypoint.engines.llama.modes import needs_whole_input
from entrypoint.engines.llama.placement import unmodelled_placement
from entrypoint.plan import Finding, change
from entrypoint.rules import fixes
from entrypoint.rules.context import check_minimum
from entrypoint.rules.resources import memory_room
from entrypoint.units import human, largest

USEFUL_CONTEXT = 4096  # below it, a smaller micro-batch is worth its slower prompts
SMALLER_UBATCHES = (256, 128)
# Where the weights alone overflow, the server crawls anyway: spend a sixteenth on context.
CRAWL_SHARE, CRAWL_CONTEXT = 16, 8192
OUR_CHOICE = fact("the context is the launcher's choice")
LONGEST_WHOLE_INPUT = 8192  # the attention mask grows with its square


def lean(draft: LlamaDraft, layout: Layout) -> Layout:
    """With the least caches that we would leave it. One checkpoint saves reprocessing a turn."""
    has_checkpoints = draft.args.has(layout.build.checkpoint_flag or "")
    return replace(
        layout,
        checkpoints=layout.checkpoints if has_checkpoints else min(1, layout.checkpoints),
        cache_bytes=layout.cache_bytes if draft.args.has("--cache-ram") else 0,
    )


def with_context(draft: LlamaDraft, layout: Layout, tokens: int) -> Layout:
    """`tokens` for each request. Slots that share a short pool fail together, so use one."""
    if not draft.args.has("--parallel"):
        layout = replace(layout, slots=1, unified=False)
    streams = layout.streams if layout.build.automatic_slots else layout.slots
    return replace(layout, pool=tokens * streams)


def choose_context(draft: LlamaDraft, cap: int | None = None) -> Iterator[Finding]:
    model, room = draft.model, memory_room(draft)
    if model is None or draft.args.has("--ctx-size") or unmodelled_placement(draft):
        return
    default = lean(draft, layout_of(draft, model))
    minimum = draft.request.settings.min_context or 0
    owns_memory = room.limited or bool(footprint(default, None).gpus)
    may_grow = default.context < minimum or (owns_memory and not draft.args.has("--parallel"))
    has_cache = any(layer.kv_heads for layer in model.layers)
    if not has_cache or (
        footprint(default, room.budget).fits()
        and not (may_grow and default.context < model.context)
    ):
        yield from check_minimum(
            draft,
            default.context,
            model.context,
            Fix("pass ", SetFlag("--ctx-size", minimum)),
            OUR_CHOICE,
        )
        return
    most = model.context if may_grow else default.context
    chosen = _best(draft, default, min(most, cap or most), room.budget)
    flags = [SetFlag("--ctx-size", chosen.pool)]
    if chosen.slots != default.slots:
        flags.append(SetFlag("--parallel", chosen.slots))
    if chosen.ubatch < default.ubatch:
        flags.append(SetFlag("--ubatch-size", chosen.ubatch))
    fix = None
    if chosen.context < model.context:
        whole = footprint(with_context(draft, default, model.context), None)
        need = max(whole.gpus, key=lambda gpu: gpu.total, default=whole.host)
        reason = f"the model's {model.context:,} would need {human(need.total)}"
        more = fixes.more_memory(draft.machine, with_margin(need.total))
        halved = (SetFlag("--cache-type-k", "q8_0"), SetFlag("--cache-type-v", "q8_0"))
        fix = Fix(
            "use a larger GPU" if whole.gpus else more, ", or halve the KV cache with ", halved
        )
    else:
        reason = "the model's full context"
    queue = "; further requests queue" if chosen.slots != default.slots else ""
    message = f"{' '.join(map(str, flags))}: {chosen.context:,} tokens a request; {reason}{queue}"
    yield change(
        "context.sized",
        message,
        *flags,
        fix=fix,
        context=chosen.context,
        model_context=model.context,
    )
    yield from check_minimum(draft, chosen.context, model.context, fix or Fix(), OUR_CHOICE)


def with_margin(size: int) -> int:
    return size + host_margin(size + size // 10)


def _best(draft: LlamaDraft, default: Layout, most: int, budget: int | None) -> Layout:
    batch_is_free = not draft.args.has("--ubatch-size", "--batch-size")
    # A dedicated embedder cannot use more context than one micro-batch holds.
    tied = batch_is_free and needs_whole_input(draft) and default.model.task != "generate"

    def at(tokens: int, ubatch: int) -> Layout:
        ubatch = max(ubatch, min(tokens, LONGEST_WHOLE_INPUT)) if tied else ubatch
        return replace(
            with_context(draft, default, tokens), ubatch=ubatch, batch=max(ubatch, default.batch)
        )

    def longest(cap: int, ubatch: int) -> int:
        return largest(cap, CELL_STEP, lambda n: footprint(at(n, ubatch), budget).fits())

    goal = min(most, max(USEFUL_CONTEXT, draft.request.settings.min_context or 0))
    smaller = SMALLER_UBATCHES if batch_is_free and not default.embeddings else ()
    candidates = [(longest(most, default.ubatch), default.ubatch)]
    candidates += [(longest(goal, ubatch), ubatch) for ubatch in smaller]

    def affordable(tokens: int) -> bool:
        held = footprint(at(tokens, default.ubatch), budget)
        return held.fits_gpus() and (budget is None or held.host.kv_cache <= budget // CRAWL_SHARE)

    floor = largest(min(most, DEFAULT_UBATCH if tied else CRAWL_CONTEXT), CELL_STEP, affordable)
    tokens, ubatch = max(candidates)
    if tokens < max(floor, 1):
        tokens, ubatch = floor or min(most, CELL_STEP), candidates[-1][1]
    return at(tokens, ubatch)


def widen_batch(draft: LlamaDraft) -> Iterator[Finding]:
    """An input that is longer than the micro-batch gets a 500."""
    if draft.model is None or not needs_whole_input(draft) or draft.args.has("--ubatch-size"):
        return
    layout, budget = lean(draft, layout_of(draft, draft.model)), memory_room(draft).budget
    most = min(layout.context, LONGEST_WHOLE_INPUT)
    most = min(most, layout.batch) if draft.args.has("--batch-size") else most
    tokens = largest(
        most, CELL_STEP, lambda n: footprint(replace(layout, ubatch=n, batch=n), budget).fits()
    )
    if tokens > layout.ubatch:
        flags = [SetFlag("--ubatch-size", tokens)]
        flags += [] if draft.args.has("--batch-size") else [SetFlag("--batch-size", tokens)]
        message = f"{' '.join(map(str, flags))}: each input must fit one micro-batch"
        yield change("batch.sized", message, *flags, tokens=tokens)
