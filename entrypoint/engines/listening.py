"""Check whether the engine can bind its address. This binds a socket, but never listens on it."""

import _socket  # Importing `socket` would add a twentieth to a plan's time.
import errno
from collections.abc import Callable, Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, warning
from entrypoint.engines.engine import Address
from entrypoint.planning.draft import AnyDraft
from entrypoint.planning.runner import Step
from entrypoint.request.arguments import Arguments

UNPRIVILEGED_PORT = 8080


def check_address(address_of: Callable[[Arguments], Address | None]) -> Step:
    """Return a step that warns if the engine's address cannot be bound.

    The step never refuses, because the process that holds the port may exit, or share the port,
    before the engine binds it.
    """

    def check_address(draft: AnyDraft) -> Iterator[Finding]:
        draft.files.require_container()
        address = address_of(draft.args)
        if address is None or not address.port or draft.args.switch("--reuse-port"):
            return
        host = address.host or "0.0.0.0"
        failure = _bind(host, address.port)
        is_held_by_engine = failure == errno.EADDRINUSE and draft.files.is_beside_engine
        if failure and not is_held_by_engine:
            yield from explain(failure, host, address.port)

    return check_address


def explain(failure: int, host: str, port: int) -> Iterator[Finding]:
    """Yield a warning for this errno from `bind`, if it is one that the user can fix."""
    if failure == errno.EADDRINUSE:
        message = f"another process already listens on port {port}"
        yield warning(
            codes.LISTEN_UNAVAILABLE, message, "stop that process, or pass another `--port`"
        )
    elif failure == errno.EADDRNOTAVAIL:
        message = f"--host {host} is not an address of this container"
        fix = Fix(
            "pass ", SetFlag("--host", "0.0.0.0"), ", and publish the port on the address you want"
        )
        yield warning(codes.LISTEN_UNAVAILABLE, message, fix, about="--host")
    elif failure == errno.EACCES:
        message = f"this user may not listen on port {port}"
        fix = Fix(
            "pass ", SetFlag("--port", UNPRIVILEGED_PORT), f", and publish that port as {port}"
        )
        yield warning(codes.LISTEN_UNAVAILABLE, message, fix)


def _bind(host: str, port: int) -> int | None:
    """Try to bind the address, and return the errno, or None if it worked or was not tried.

    A host name is not tried, because looking it up could hang.
    """
    family = _socket.AF_INET6 if ":" in host else _socket.AF_INET
    try:
        _socket.inet_pton(family, host)
        trial = _socket.socket(family, _socket.SOCK_STREAM)
    except (OSError, ValueError):
        return None
    try:
        trial.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
        trial.bind((host, port))
    except OSError as failure:
        return failure.errno
    except OverflowError:  # args.invalid reports a port that is out of range.
        return None
    finally:
        trial.close()
    return None
