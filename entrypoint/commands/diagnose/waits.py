"""Follow what a start that has not served yet is waiting for, in case its log ends there."""

from collections import Counter

from entrypoint.commands.diagnose import lines
from entrypoint.commands.diagnose.clues import Clue, Evidence

_PROGRESS = {"begins", "advances", "resumes"}  # A line with one of these marks ends any wait.
MOST_PROCESSES = 1000  # This bounds the memory that a log of any size can take.


class Waits:
    """This keeps the last wait of one start, and what the watcher reported about that start."""

    def __init__(self) -> None:
        self.report: Evidence | None = None  # This is the watcher's line about a stall or a stop.
        self._step: Evidence | None = None  # This line began a step that has not ended.
        self._notice: Evidence | None = None  # The engine repeats this line while it waits.
        self._counts: Counter[str] = Counter()  # These are the notices that each process logged.

    @property
    def is_waiting(self) -> bool:
        return self.last is not None

    @property
    def is_repeated(self) -> bool:
        """Return whether the engine itself has said, often enough, that it is still waiting."""
        return self._notice is not None

    @property
    def last(self) -> Evidence | None:
        """Return the line that shows the wait. A step says more than a notice that follows it."""
        return self._step or self._notice

    def follow(self, clue: Clue, number: int, row: bytes, is_serving: bool) -> None:
        if is_serving:
            self.report = self._step = self._notice = None
            return
        marks, line = clue.marks, Evidence(clue, number, row, [], [])
        self._follow_watcher(line)
        if marks & _PROGRESS:
            self._step = self._notice = None
            self._counts.clear()
        elif "moves" in marks:
            self._notice = None
            if self._step and self._step.clue.wait and not self._step.clue.wait.lasts:
                self._step = None
        if clue.wait and clue.wait.times == 1:
            self._step = line
        elif clue.wait and len(self._counts) < MOST_PROCESSES:
            process = lines.parse(row).process
            self._counts[process] += 1
            if self._counts[process] >= clue.wait.times:
                self._notice = line

    def _follow_watcher(self, line: Evidence) -> None:
        marks = line.clue.marks
        is_stopped = self.report is not None and "halts" in self.report.clue.marks
        if "halts" in marks or ("stalls" in marks and not is_stopped):
            self.report = line
        elif "recovers" in marks and not is_stopped:
            self.report = None
