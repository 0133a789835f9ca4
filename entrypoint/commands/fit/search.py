"""Find the cards, and the CPU pod, on which a start meets a demand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple

from entrypoint.commands.fit.trial import Trial, Trials
from entrypoint.core.code_traits import Role
from entrypoint.core.finding import Finding
from entrypoint.engines.fit_types import Capacity, Demand
from entrypoint.machine.facts import Memory
from entrypoint.machine.gpu.catalogue import Card, with_gpus
from entrypoint.planning.draft import Draft
from entrypoint.util.units import GIB, MIB, largest

# These are the round Kubernetes quantities that fixes also use.
POD_SIZES = (*range(256 * MIB, 4 * GIB, 256 * MIB), *range(4 * GIB, 4097 * GIB, GIB))


class Candidate(NamedTuple):
    """This is a card to try, with the numbers of it to try in order."""

    card: Card
    counts: Sequence[int]
    shows_all: bool  # If this is false, the search stops when more cards would add no context.


@dataclass(frozen=True)
class FittingStart:
    """This is a planned start that meets the demand."""

    argv: Sequence[str]
    env: Mapping[str, str]  # These are the variables that the rules add or change.
    capacity: Capacity
    warnings: Sequence[Finding]  # These are the warnings that only this hardware gets.


@dataclass(frozen=True)
class CardChoice:
    """This is one row of the answer."""

    card: Card
    count: int
    start: FittingStart
    with_small_cache: Capacity | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Return the total memory and the number of cards, by which the rows are sorted."""
        return self.count * (self.card.gpu.total or 0), self.count


@dataclass(frozen=True)
class CardSearch:
    trials: Trials
    demand: Demand

    def options(self, candidates: Sequence[Candidate]) -> tuple[list[CardChoice], list[CardChoice]]:
        """Return the choices that meet the demand, and those that need the small KV cache for it.

        Each list begins with its smallest choice.
        """
        fitting, small_cache_only = list[CardChoice](), list[CardChoice]()
        for candidate in candidates:
            for option, needs_small_cache in self._options_of(candidate):
                (small_cache_only if needs_small_cache else fitting).append(option)
        by_size = attrgetter("size")
        return sorted(fitting, key=by_size), sorted(small_cache_only, key=by_size)

    def _options_of(self, candidate: Candidate) -> Iterator[tuple[CardChoice, bool]]:
        """Yield each choice that meets the demand, and whether it needs the small KV cache."""
        card, fitter = candidate.card, self.trials.fitter
        for count in candidate.counts:
            draft = self.on_cards(card, count)
            has_cache_flags = draft.args.has(*(flag.name for flag in fitter.small_cache))
            small_draft = (
                None if has_cache_flags else self._with_demand(draft.changed(*fitter.small_cache))
            )
            if start := self._fitting_start(self._with_demand(draft)):
                small_capacity = (
                    fitter.capacity(small_draft, self.demand.requests) if small_draft else None
                )
                yield CardChoice(card, count, start, small_capacity), False
                if start.capacity.context >= self.demand.most and not candidate.shows_all:
                    return
            elif start := self._fitting_start(small_draft):
                yield CardChoice(card, count, start), True

    def on_cards(self, card: Card, count: int) -> Draft[Any]:
        machine = with_gpus(self.trials.read.draft.machine, [card.gpu] * count)
        return self.trials.on(machine, card.device)

    def cpu_pod(self) -> tuple[int, FittingStart] | None:
        """Return the smallest memory limit that serves the shortest acceptable context on a CPU.

        The limit comes with its start. None means that no size of pod is enough.
        """
        search = replace(self, demand=self.demand._replace(most=self.demand.least))
        node = self.trials.read.draft.machine

        def start_in(limit: int) -> FittingStart | None:
            pod = replace(node, gpus=(), memory=Memory(limit=limit, shm=node.memory.shm))
            return search._fitting_start(search._with_demand(self.trials.on(pod, "cpu")))

        def is_too_small(position: int) -> bool:
            return not start_in(POD_SIZES[position - 1])

        # The number of sizes that are too small is also the index of the first one that fits.
        index = largest(len(POD_SIZES), 1, is_too_small)
        start = start_in(POD_SIZES[index]) if index < len(POD_SIZES) else None
        return (POD_SIZES[index], start) if start else None

    def _with_demand(self, draft: Draft[Any]) -> Draft[Any] | None:
        """Return the draft with the flags that ask for the demand, or None if it cannot fit."""
        flags = self.trials.fitter.flags(draft, self.demand)
        return None if flags is None else draft.changed(*flags)

    def _fitting_start(self, draft: Draft[Any] | None) -> FittingStart | None:
        """Run a real start's rules on the draft. Return None if the result misses the demand."""
        if draft is None:
            return None
        outcome = self.trials.run(draft)
        warnings = self.faults(outcome)
        # Some warnings let a start go ahead, but rule the card out as a recommendation.
        if any(
            finding.level == "error" or Role.RULES_OUT_CARD in finding.code.role
            for finding in warnings
        ):
            return None
        planned, asked = outcome.draft, self.demand
        capacity = self.trials.fitter.capacity(planned, asked.requests)
        if not capacity or capacity.requests < asked.requests or capacity.context < asked.least:
            return None
        return FittingStart(self.trials.planner.argv(planned), planned.env_set, capacity, warnings)

    def faults(self, outcome: Trial) -> list[Finding]:
        """Return the trial's warnings and refusals, except those that every machine gets."""
        everywhere = {(finding.code, finding.message) for finding in self.trials.read.findings}
        return [
            finding
            for finding in outcome.findings
            if finding.level in ("warning", "error")
            and (finding.code, finding.message) not in everywhere
        ]
