"""Standard output, which may be closed, full, or no longer read."""

import os
import sys

from entrypoint.plan import ProgramError

CANNOT_WRITE = 74  # EX_IOERR


def show(text: str, end: str = "\n") -> None:
    if sys.stdout is None:
        raise ProgramError(CANNOT_WRITE, "cannot write to standard output: it is closed")
    try:
        print(text, end=end, flush=True)
    except OSError as failure:
        # Python would flush the rest at exit, and fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(failure, BrokenPipeError):  # a reader such as `head` has what it wanted
            message = f"cannot write to standard output: {failure.strerror}"
            raise ProgramError(CANNOT_WRITE, message) from None
