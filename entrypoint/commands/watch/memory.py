"""Keep the container's memory use in the termination log, as an OOM kill may end the watcher."""

import time

from entrypoint.commands.watch.handover import Handover
from entrypoint.commands.watch.termination_log import TerminationNote
from entrypoint.machine.kernel_files import counters_of, held_bytes

MIB = 2**20
# The next reading comes sooner while the memory in use is changing.
CHANGING_SECONDS, STEADY_SECONDS = 0.25, 1.0
# An engine may be slow to notice that a worker is gone. vLLM takes up to a minute.
RECENT_KILL_SECONDS = 120


class Gauge:
    """This reads the cgroup's memory use and OOM kills, and keeps a note in the termination log."""

    def __init__(self, handover: Handover) -> None:
        self._handover = handover
        self._started = time.monotonic()
        self._kills: int | None = None
        self._killed_at: float | None = None
        self._noted_mib: int | None = None
        self._termination_note = TerminationNote(handover.termination_log)
        self._is_noting = True
        self.peak: int | None = None

    @property
    def saw_oom_kill(self) -> bool:
        """Return whether a process was killed for memory recently enough to explain a failure."""
        killed_at = self._killed_at
        return killed_at is not None and time.monotonic() - killed_at < RECENT_KILL_SECONDS

    def read(self) -> float:
        """Take a reading, and return the number of seconds until the next one is due."""
        kills = self._counters("memory.events", "memory.oom_control").get("oom_kill")
        if kills and self._kills is not None and kills > self._kills:
            self._killed_at = time.monotonic()
        self._kills = kills
        stat = self._counters("memory.stat")
        held = held_bytes(stat) if stat else None
        if held is not None:
            self.peak = max(self.peak or 0, held)
        mib = (held or 0) // MIB
        if mib == self._noted_mib:
            return STEADY_SECONDS
        self._noted_mib = mib
        if self._is_noting:
            self._termination_note.replace(self._note(held))
        return CHANGING_SECONDS

    def withdraw_note(self, instead: str = "") -> None:
        """Take the note out of the termination log for good, as the container ends another way."""
        if self._is_noting:
            self._is_noting = False
            self._termination_note.replace(instead)

    def _note(self, held: int | None) -> str:
        planned, limit = self._handover.planned, self._handover.limit
        parts = [] if planned is None else [f"{planned // MIB} MiB planned"]
        if held is not None:
            seconds = time.monotonic() - self._started
            parts.append(f"{held // MIB} MiB held {seconds:.1f} s after the start")
            parts.append(f"{(self.peak or 0) // MIB} MiB at most")
        parts.append("no limit" if limit is None else f"a limit of {limit // MIB} MiB")
        return self._handover.note.format(", ".join(parts))

    def _counters(self, *names: str) -> dict[str, int]:
        """Return the counters of the first of these files that the cgroup has, or an empty dict."""
        for name in names if self._handover.cgroup else ():
            if counters := counters_of(f"{self._handover.cgroup}/{name}"):
                return counters
        return {}
