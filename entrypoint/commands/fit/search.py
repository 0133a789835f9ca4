"""Find the cards, and the CPU pod, on which a start meets a demand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from entrypoint.commands.fit.trial import Trial, Trials
from entrypoint.core.code_traits import Role
from entrypoint.core.finding import Finding
from entrypoint.engines.fit_types import Capacity, Demand
from entrypoint.machine.facts import Memory
from entrypoint.machine.gpu.catalogue import Card, with_gpus
from entrypoint.planning.draft import Draft
from entrypoint.util.units import GIB, MIB, largest

# A start that gets one of these warnings launches, but is no advice to rent by.

# Round Kubernetes quantities, as fixes write them.
POD_SIZES = (*range(256 * MIB, 4 * GIB, 256 * MIB), *range(4 * GIB, 4097 * GIB, GIB))


class Candidate(NamedTuple):
    card: Card
    counts: Sequence[int]
    shows_all: bool  # and not only until more cards add no context


@dataclass(frozen=True)
class FittingStart:
    argv: Sequence[str]
    env: Mapping[str, str]  # what the rules add or change
    capacity: Capacity
    warnings: Sequence[Finding]  # those that this hardware adds


@dataclass(frozen=True)
class CardChoice:
    card: Card
    count: int
    start: FittingStart
    with_small_cache: Capacity | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.count * (self.card.gpu.total or 0), self.count


@dataclass(frozen=True)
class CardSearch:
    trials: Trials
    demand: Demand

    def options(self, candidates: Sequence[Candidate]) -> tuple[list[CardChoice], list[CardChoice]]:
        """Those that serve, and those that serve only with the small cache. Smallest first."""
        plain, halved = list[CardChoice](), list[CardChoice]()
        for candidate in candidates:
            for option, needs_small_cache in self._options_of(candidate):
                (halved if needs_small_cache else plain).append(option)
        return sorted(plain, key=lambda o: o.size), sorted(halved, key=lambda o: o.size)

    def _options_of(self, candidate: Candidate) -> Iterator[tuple[CardChoice, bool]]:
        card, fitter = candidate.card, self.trials.fitter
        for count in candidate.counts:
            draft = self.on_cards(card, count)
            is_set = draft.args.has(*(flag.name for flag in fitter.small_cache))
            small = None if is_set else self._asking(draft.changed(*fitter.small_cache))
            if start := self._start(self._asking(draft)):
                halved = fitter.capacity(small, self.demand.requests) if small else None
                yield CardChoice(card, count, start, halved), False
                if start.capacity.context >= self.demand.most and not candidate.shows_all:
                    return
            elif start := self._start(small):
                yield CardChoice(card, count, start), True

    def on_cards(self, card: Card, count: int) -> Draft[Any]:
        machine = with_gpus(self.trials.read.draft.machine, [card.gpu] * count)
        return self.trials.on(machine, card.device)

    def cpu_pod(self) -> tuple[int, FittingStart] | None:
        """The least memory in which the shortest context that will do is served."""
        search = replace(self, demand=self.demand._replace(most=self.demand.least))
        node = self.trials.read.draft.machine

        def start_in(limit: int) -> FittingStart | None:
            pod = replace(node, gpus=(), memory=Memory(limit=limit, shm=node.memory.shm))
            return search._start(search._asking(self.trials.on(pod, "cpu")))

        too_small = largest(len(POD_SIZES), 1, lambda n: not start_in(POD_SIZES[n - 1]))
        start = start_in(POD_SIZES[too_small]) if too_small < len(POD_SIZES) else None
        return (POD_SIZES[too_small], start) if start else None

    def _asking(self, draft: Draft[Any]) -> Draft[Any] | None:
        flags = self.trials.fitter.flags(draft, self.demand)
        return None if flags is None else draft.changed(*flags)

    def _start(self, draft: Draft[Any] | None) -> FittingStart | None:
        """What the rules of a real start make of it, where that meets the demand."""
        if draft is None:
            return None
        outcome = self.trials.run(draft)
        warnings = self.faults(outcome)
        if any(f.level == "error" or Role.RULES_OUT_CARD in f.code.role for f in warnings):
            return None
        planned, asked = outcome.draft, self.demand
        capacity = self.trials.fitter.capacity(planned, asked.requests)
        if not capacity or capacity.requests < asked.requests or capacity.context < asked.least:
            return None
        return FittingStart(self.trials.planner.argv(planned), planned.env_set, capacity, warnings)

    def faults(self, outcome: Trial) -> list[Finding]:
        """The warnings and refusals that the start does not get everywhere."""
        everywhere = {(finding.code, finding.message) for finding in self.trials.read.findings}
        return [
            finding
            for finding in outcome.findings
            if finding.level in ("warning", "error")
            and (finding.code, finding.message) not in everywhere
        ]
