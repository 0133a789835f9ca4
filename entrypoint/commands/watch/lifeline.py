"""Have the kernel kill the engine if the watcher is killed in its place."""

import fcntl
import os
import signal


class Lifeline:
    """The watcher holds both ends of a pipe. When one closes, the other's owner gets a SIGKILL.

    A parent-death signal would reach only the engine, and this reaches its whole process group.
    """

    def __init__(self, engine: int) -> None:
        self._ends = os.pipe()
        for end in self._ends:
            fcntl.fcntl(end, fcntl.F_SETOWN, -engine if os.getpgid(engine) == engine else engine)
            fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)

    def release(self) -> None:
        for end in self._ends:
            fcntl.fcntl(end, fcntl.F_SETFL, 0)
