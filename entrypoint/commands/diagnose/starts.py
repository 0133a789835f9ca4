"""Follow one container's starts through its log, and keep the best evidence of a failure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from entrypoint.commands.diagnose.clues import Clue, Evidence, Rank
from entrypoint.commands.diagnose.waits import Waits

_EXCEPTION = {"logged", "uncaught"}  # A Python exception has one of these marks.
_LAUNCH = {"plans", "execs"}  # The launcher's lines about a new start have one of these.


@dataclass(frozen=True)
class Failure:
    """This is a start that failed, with the best evidence of its cause."""

    evidence: Evidence
    figures: Mapping[int, bytes]  # This maps each figure's index to the last line that gave it.
    is_fatal: bool
    plan: bytes  # This is the launcher's line about the host's memory, or it is empty.
    is_over: bool = False  # A later start in the log is serving.
    # The start was last seen waiting at this line. In a hang, it is the evidence too.
    wait: Evidence | None = None


class Starts:
    """This tracks the current start of one container, and remembers the last earlier failure."""

    def __init__(self) -> None:
        self._earlier: Failure | None = None
        self.plan = b""  # This is the launcher's last line about the host's memory.
        self._is_planning = False  # The launcher has begun a start, and not yet run the engine.
        self._waits = Waits()
        self._begin()
        self.is_loading = False

    @property
    def is_waiting(self) -> bool:
        return self._waits.is_waiting

    def _begin(self) -> None:
        self._best: dict[Rank, Evidence] = {}
        self._figures: dict[int, bytes] = {}
        self.is_fatal = self._is_stopping = self._was_ready = self.is_serving = False
        self._has_ended = False  # The watcher has reported the engine's end.
        self._is_last_kept = False  # The last exception is the one kept, or one that it led to.
        self._is_chained = False  # The next exception follows from the one that is kept.
        self.is_loading = True

    def follow(self, clue: Clue, number: int, row: bytes) -> None:
        """Update the state of the start from a line's marks and figures."""
        marks = clue.marks
        self._follow_launch(marks, row)
        if "ready" in marks:
            self._close_start()
            self._best.clear()
            self.is_fatal = self._is_stopping = self.is_loading = self._has_ended = False
            self._was_ready = self.is_serving = True
        if not self.is_fatal and not self._is_stopping:
            self._follow_running(marks)
        self._waits.follow(clue, number, row, self.is_serving)
        if "chains" in marks:
            self._is_chained = self._is_last_kept
        elif marks & _EXCEPTION:
            self._is_last_kept = False
            self._is_chained &= clue.rank == Rank.ERROR
        for figure in clue.figures:
            self._figures[figure] = row

    def _follow_launch(self, marks: frozenset[str], row: bytes) -> None:
        """Begin a new start if the line is the first of one, and keep the launcher's plan."""
        is_used = self._best or self.is_serving or not self.is_loading
        is_launched = bool(marks & _LAUNCH) and not self._is_planning
        if is_launched or ("begins" in marks and is_used):
            self._close_start()
            self._begin()
        if is_launched:
            if report := self._waits.report:
                self._earlier = Failure(report, {}, is_fatal=True, plan=self.plan)
            self._waits, self.plan = Waits(), b""
        if "budgets" in marks:
            self.plan = row
        if marks:
            self._is_planning = "plans" in marks

    def _follow_running(self, marks: frozenset[str]) -> None:
        """Apply a line's marks to a start that has neither died nor been told to stop."""
        if "serves" in marks:
            self.is_serving, self.is_loading = True, False
            self._forget_errors()
            # The launcher logs an error last. If the engine serves after one, a prompt held it.
            self._best.pop(Rank.LAUNCHER, None)
            self._has_ended = False
            # Without a `ready` line, the lines may come from several starts, in any order.
            if self._was_ready:
                self._demote(Rank.CAUSE)
        if "announces" in marks:
            self._demote(Rank.COMPLAINT, Rank.ERROR)
        if "advances" in marks:
            self._forget_errors()
            self._demote(Rank.CAUSE)
        self._has_ended |= "ended" in marks
        self.is_fatal = "fatal" in marks or "announces" in marks
        self._is_stopping = "stops" in marks and self.is_serving and not self.is_fatal

    def _forget_errors(self) -> None:
        for rank in (Rank.ERROR, Rank.COMPLAINT, Rank.ECHO):
            self._best.pop(rank, None)

    def _demote(self, *ranks: Rank) -> None:
        """Mark the evidence of these ranks as something that the engine survived."""
        for rank in ranks:
            if rank in self._best:
                self._best[Rank.PASSED] = self._best.pop(rank)

    def _close_start(self) -> None:
        """Remember the current start's failure, if it has one, before its evidence is dropped."""
        failure = self._current(has_failed=False)
        # A refusal alone is not a failure here, because in observe mode the engine starts after it.
        if failure and (failure.is_fatal or min(self._best) in (Rank.CAUSE, Rank.ERROR)):
            self._earlier = failure

    def wants(self, clue: Clue) -> bool:
        """Return whether the clue is the first of its rank, or says more than the one kept."""
        if clue.rank is None or self._is_stopping:
            return False
        # The launcher cannot refuse a start that serves, so the line is part of a prompt.
        if "refuses" in clue.marks and self.is_serving:
            return False
        kept = self._best.get(clue.rank)
        if kept is None or self._continues_chain(clue) or _refines(clue, kept.clue):
            return True
        if "vague" in kept.clue.marks:
            return "vague" not in clue.marks
        # The engine caught the exception that it logged, and then died of one that it did not.
        return "logged" in kept.clue.marks and "uncaught" in clue.marks and not self.is_fatal

    def _continues_chain(self, clue: Clue) -> bool:
        return self._is_chained and clue.rank == Rank.ERROR and bool(clue.marks & _EXCEPTION)

    def keep(self, evidence: Evidence) -> None:
        clue = evidence.clue
        assert clue.rank is not None
        kept = self._best.get(clue.rank)
        # A chain is told by its first exception, unless only a later one has a signature.
        if kept and self._continues_chain(clue) and (kept.clue.signatures or not clue.signatures):
            evidence = replace(kept, sequel=evidence)
        self._best[clue.rank] = evidence
        self._is_last_kept, self._is_chained = clue.rank == Rank.ERROR, False

    def _current(self, has_failed: bool) -> Failure | None:
        """Return the failure of the current start, or None if its lines show none."""
        if not self._best:
            return None
        rank = min(self._best)
        is_fatal = self.is_fatal or self._has_ended or has_failed
        is_request_error = self.is_serving and rank > Rank.CAUSE
        if not is_fatal and (is_request_error or rank == Rank.PASSED):
            return None
        return Failure(self._best[rank], dict(self._figures), is_fatal, self.plan)

    def failure(self, has_failed: bool) -> Failure | None:
        """Return the failure of the last start that had one, or None if there is none to report."""
        current = self._current(has_failed)
        if has_failed:
            return current
        if report := self._waits.report:
            return Failure(report, {}, is_fatal=True, plan=self.plan)
        wait = self._waits.last
        if current and not (wait and _outlasts(wait, current)):
            return replace(current, wait=wait)
        # In a crash loop, a log that is read during a restart ends wherever that start has got to.
        if wait and not self.is_fatal and (self._earlier is None or self._waits.is_repeated):
            return Failure(wait, dict(self._figures), is_fatal=False, plan=self.plan, wait=wait)
        if self._earlier is None:
            return None
        if not self.is_serving:
            return self._earlier
        return replace(self._earlier, is_over=True) if self._earlier.is_fatal else None


def _outlasts(wait: Evidence, failure: Failure) -> bool:
    """Return whether the start went on to wait after lines that only mention an error."""
    evidence = failure.evidence
    is_weak = evidence.clue.rank in (Rank.COMPLAINT, Rank.ECHO) and not failure.is_fatal
    return is_weak and wait.number >= evidence.number


def _refines(new: Clue, kept: Clue) -> bool:
    """Return whether a later line gives more detail about the same fault.

    The more detailed of two signatures with one code has the lower order.
    """
    if not (new.signatures and kept.signatures):
        return False
    later, first = new.signatures[0], kept.signatures[0]
    return later.code == first.code and later.order < first.order
