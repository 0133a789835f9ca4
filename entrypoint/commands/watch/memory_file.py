"""Make a file that lives only in memory."""

import os


def memory_file(name: str) -> int:
    """Return the descriptor of a new, empty file, which an exec closes.

    The bundle's Python was built against an old glibc, so it has no `os.memfd_create`.
    """
    import ctypes

    file: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), 0)
    if file < 0:
        raise OSError(ctypes.get_errno(), "no file can be made in memory")
    os.set_inheritable(file, False)
    return file
