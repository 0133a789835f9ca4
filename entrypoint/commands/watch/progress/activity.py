"""Judge from successive readings whether the engine's processes are getting anywhere.

CPU time alone is no progress, because a rank that waits for another may spin.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from entrypoint.commands.watch.progress.readings import Usage

MIB = 2**20
# Processes that only wait stay below these amounts between two moments of progress.
MOVED_BYTES, GROWN_BYTES, CHILDREN_SECONDS = MIB // 2, 2 * MIB, 1.0
BUSY_SHARE = 0.05  # A process that uses this much of a core is either working or spinning.
# In a few seconds, a spinning vLLM worker used 2 MiB of its memory, and a working one over 200 MiB.
WORKING_SET_BYTES = 32 * MIB


class Totals(NamedTuple):
    """These are the sums over all the processes, including those that have ended."""

    read: float = 0
    from_storage: float = 0
    written: float = 0
    children_seconds: float = 0
    anonymous: float = 0
    mapped: float = 0

    def minus(self, earlier: "Totals") -> "Totals":
        return Totals(*(new - old for new, old in zip(self, earlier, strict=True)))


class Activity:
    def __init__(self, model_bytes: int | None) -> None:
        self._model_bytes = model_bytes
        self._usages: Mapping[int, Usage] = {}
        self._time: float | None = None
        self._output = 0
        self._read_again: int | None = None
        self._at_last_progress = Totals()
        self.totals = Totals()
        self.busy: dict[int, float] = {}  # This maps each busy process to its share of a core.
        self.is_thrashing = False

    def take(self, now: float, usages: Mapping[int, Usage], read_again: int, output: int) -> bool:
        """Take a reading, and return whether it shows progress.

        `read_again` and `output` are the totals of bytes that were evicted and read again, and of
        bytes that the engine has logged.
        """
        before, earlier = self.totals, self._usages

        def added(field: str) -> float:
            pairs = ((usage, earlier.get(pid)) for pid, usage in usages.items())
            return sum(max(0, getattr(new, field) - getattr(old, field, 0)) for new, old in pairs)

        self.totals = Totals(
            read=before.read + added("read"),
            from_storage=before.from_storage + added("from_storage"),
            written=before.written + max(0, added("written") - (output - self._output)),
            children_seconds=before.children_seconds + added("children_seconds"),
            anonymous=sum(usage.anonymous for usage in usages.values()),
            mapped=sum(usage.mapped for usage in usages.values()),
        )
        seconds = now - (now if self._time is None else self._time)
        spent = {
            pid: usages[pid].cpu_seconds - earlier[pid].cpu_seconds
            for pid in usages.keys() & earlier.keys()
        }
        shares = {pid: cpu / seconds for pid, cpu in spent.items() if seconds}
        self.busy = {pid: share for pid, share in shares.items() if share >= BUSY_SHARE}
        again = read_again - (read_again if self._read_again is None else self._read_again)
        self._judge_thrashing(again, self.totals.from_storage - before.from_storage, added("read"))
        self._usages, self._time, self._output, self._read_again = usages, now, output, read_again
        return self._has_moved()

    def _judge_thrashing(self, again: float, from_storage: float, by_calls: float) -> None:
        """Weights thrash if they have all been read, and mappings now read the same pages again."""
        if from_storage:
            has_read_all = self.totals.from_storage > (self._model_bytes or float("inf"))
            self.is_thrashing = (
                has_read_all and min(again, from_storage - by_calls) > from_storage / 2
            )

    def _has_moved(self) -> bool:
        if self.is_thrashing:
            now = self.totals
            self._at_last_progress = self._at_last_progress._replace(
                from_storage=now.from_storage, mapped=now.mapped
            )
        change = self.totals.minus(self._at_last_progress)
        has_moved = (
            max(change.read, change.from_storage, change.written) >= MOVED_BYTES
            or max(abs(change.anonymous), abs(change.mapped)) >= GROWN_BYTES
            or change.children_seconds >= CHILDREN_SECONDS
        )
        if has_moved:
            self._at_last_progress = self.totals
        return has_moved


class WorkTest:
    """This tells computing from spinning, by how much memory a busy process uses meanwhile."""

    def __init__(self, touched: Callable[[int], int | None]) -> None:
        self._touched = touched
        # The marks of these processes were cleared at the last test.
        self._marked: set[int] = set()

    def reset(self) -> None:
        self._marked.clear()

    def is_working(self, busy: Mapping[int, float]) -> bool | None:
        """Return whether a busy process has done real work since the last test.

        None means that it is too early to say. If the kernel does not tell, it counts as working.
        """
        touched = {pid: self._touched(pid) for pid in busy}
        tested, self._marked = self._marked & touched.keys(), set(touched)
        if None in touched.values() or any(
            (touched[pid] or 0) >= WORKING_SET_BYTES for pid in tested
        ):
            return True
        return False if tested or not busy else None
