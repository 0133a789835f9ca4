"""Keep the engine from listening, from reaching the network, and from writing outside its folder.

This keeps well-meaning code from leaving traces. It is no sandbox for hostile code.
"""

import contextlib
import ctypes
import errno
import multiprocessing
import os
import platform
import signal
import socket
import struct
import sys
from importlib import import_module
from typing import Any, NoReturn

from . import failure

# These numbers are from linux/prctl.h and linux/seccomp.h.
SET_DEATH_SIGNAL, SET_SECCOMP, SET_NO_NEW_PRIVILEGES, FILTER_MODE = 1, 22, 38, 2
RETURN_ERRNO, ALLOW = 0x0005_0000, 0x7FFF_0000
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06  # These instructions are from linux/filter.h.
LISTEN_AND_CONNECT = {"x86_64": (50, 42), "aarch64": (201, 203)}  # These are system calls.

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Each of these audit events changes the path that is its argument at this position.
CHANGES_PATH = {"os.mkdir": 0, "os.remove": 0, "os.rename": 1, "os.symlink": 1, "os.link": 1}
LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


def _prctl(option: int, value: int, pointer: Any = None) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), pointer, None, None)


def die_with_parent() -> None:
    _prctl(SET_DEATH_SIGNAL, signal.SIGKILL)


def confine(folder: str) -> None:
    """Confine this process and its children. They may write only below `folder`."""
    _deny_listen_and_connect()
    _pretend_sockets()
    _keep_shared_memory_in(folder)
    writable = (os.path.realpath(folder), "/dev/null", "/proc")

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & WRITING:
            _require_below(writable, args[0])
        elif event in CHANGES_PATH and args[-1] in (None, -1):  # The last is a folder's descriptor.
            _require_below(writable, args[CHANGES_PATH[event]])
        elif event == "socket.getaddrinfo" and args[0] not in (None, *LOOPBACK.values()):
            forbid(f"reach {args[0]}")

    sys.addaudithook(audit)


def forbid(action: str) -> NoReturn:
    """Raise the error for something that a real start would do, and doubt all that follows."""
    failure.doubt(f"vLLM tried to {action}, which a rehearsal does not allow")
    raise PermissionError(errno.EPERM, f"a rehearsal may not {action}")


def _require_below(writable: tuple[str, ...], path: Any) -> None:
    if isinstance(path, int):
        return
    real = os.path.realpath(os.fsdecode(path))
    if not any(f"{real}/".startswith(f"{folder}/") for folder in writable):
        raise PermissionError(errno.EROFS, "a rehearsal may not write here", path)


def _deny_listen_and_connect() -> None:
    """Have the kernel refuse both calls, so that native libraries cannot make them either."""
    instructions = [(LOAD_WORD, 0, 0, 0)]
    for number in LISTEN_AND_CONNECT.get(platform.machine(), ()):
        instructions += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, RETURN_ERRNO | errno.EPERM)]
    instructions.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in instructions))
    _prctl(SET_NO_NEW_PRIVILEGES, 1)
    _prctl(SET_SECCOMP, FILTER_MODE, struct.pack("HP", len(instructions), ctypes.addressof(code)))


def _pretend_sockets() -> None:
    """Let the engine believe that it has its addresses, although this machine may not have them."""
    bind = socket.socket.bind

    def bind_elsewhere(self: socket.socket, address: Any) -> None:
        # vLLM binds a socket to find a free port, so it must be given one.
        if self.family in LOOPBACK:
            with contextlib.suppress(OSError):
                bind(self, (LOOPBACK[self.family], 0))

    sockets: Any = socket.socket
    sockets.bind, sockets.listen = bind_elsewhere, lambda *args: None
    queues: Any = import_module("zmq").Socket
    queues.bind = queues.connect = lambda *args, **settings: None


def _keep_shared_memory_in(folder: str) -> None:
    """Keep segments and semaphores out of /dev/shm, where a killed process would leave them."""
    multiprocessing.set_start_method("fork")  # With this method, semaphores have no name.
    segments: Any = import_module("_posixshmem")
    segments.shm_open = lambda name, flags, mode=0o600: os.open(f"{folder}/{name}", flags, mode)
    segments.shm_unlink = lambda name: os.unlink(f"{folder}/{name}")
    tracker: Any = import_module("multiprocessing.resource_tracker")
    tracker.register = tracker.unregister = lambda *args: None
