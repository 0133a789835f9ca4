"""Follow one container's starts through its log, and keep the best evidence of a failure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from entrypoint.commands.diagnose.clues import Clue, Rank


@dataclass(frozen=True)
class Evidence:
    clue: Clue
    number: int
    row: bytes
    before: list[bytes]
    after: list[bytes]


@dataclass(frozen=True)
class Failure:
    evidence: Evidence
    figures: Mapping[int, bytes]  # the last line that gave each
    is_fatal: bool
    is_over: bool = False  # a later start serves


class Starts:
    def __init__(self) -> None:
        self._earlier: Failure | None = None
        self._begin()
        self.is_loading = False

    def _begin(self) -> None:
        self._best: dict[Rank, Evidence] = {}
        self._figures: dict[int, bytes] = {}
        self.is_fatal = self._is_stopping = self._was_ready = self.is_serving = False
        self.is_loading = True

    def follow(self, clue: Clue, row: bytes) -> None:
        marks = clue.marks
        if "begins" in marks and (self._best or self.is_serving or not self.is_loading):
            self._close_start()
            self._begin()
        if "ready" in marks:
            self._close_start()
            self._best.clear()
            self.is_fatal = self._is_stopping = self.is_loading = False
            self._was_ready = self.is_serving = True
        if not self.is_fatal and not self._is_stopping:
            self._follow_living(marks)
        for figure in clue.figures:
            self._figures[figure] = row

    def _follow_living(self, marks: frozenset[str]) -> None:
        if "serves" in marks:
            self.is_serving, self.is_loading = True, False
            self._forget_errors()
            if self._was_ready:  # else the lines may be of several starts, in any order
                self._demote(Rank.CAUSE)
        if "announces" in marks:
            self._demote(Rank.COMPLAINT, Rank.ERROR)
        if "advances" in marks:
            self._forget_errors()
            self._demote(Rank.CAUSE)
        self.is_fatal = "fatal" in marks or "announces" in marks
        self._is_stopping = "stops" in marks and self.is_serving and not self.is_fatal

    def _forget_errors(self) -> None:
        for rank in (Rank.ERROR, Rank.COMPLAINT, Rank.ECHO):
            self._best.pop(rank, None)

    def _demote(self, *ranks: Rank) -> None:
        for rank in ranks:
            if rank in self._best:
                self._best[Rank.PASSED] = self._best.pop(rank)

    def _close_start(self) -> None:
        failure = self._current(has_failed=False)
        # In observe mode, an engine starts after our refusal.
        if failure and (failure.is_fatal or min(self._best) in (Rank.CAUSE, Rank.ERROR)):
            self._earlier = failure

    def wants(self, clue: Clue) -> bool:
        if clue.rank is None or self._is_stopping:
            return False
        kept = self._best.get(clue.rank)
        return kept is None or _refines(clue, kept.clue)

    def keep(self, evidence: Evidence) -> None:
        assert evidence.clue.rank is not None
        self._best[evidence.clue.rank] = evidence

    def _current(self, has_failed: bool) -> Failure | None:
        if not self._best:
            return None
        rank = min(self._best)
        is_fatal = self.is_fatal or has_failed
        is_of_a_request = self.is_serving and rank > Rank.CAUSE
        if not is_fatal and (is_of_a_request or rank == Rank.PASSED):
            return None
        return Failure(self._best[rank], dict(self._figures), is_fatal)

    def failure(self, has_failed: bool) -> Failure | None:
        """Of the last start that had one."""
        if current := self._current(has_failed):
            return current
        if self._earlier is None or has_failed:
            return None
        if not self.is_serving:
            return self._earlier
        return replace(self._earlier, is_over=True) if self._earlier.is_fatal else None


def _refines(new: Clue, kept: Clue) -> bool:
    """A later line of the same fault may say more. Such a signature has the lower order."""
    if not (new.signatures and kept.signatures):
        return False
    later, first = new.signatures[0], kept.signatures[0]
    return later.code == first.code and later.order < first.order
