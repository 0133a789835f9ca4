"""Whether the engine can have its address. This binds a socket, and never listens on it."""

import _socket  # `socket` would add a twentieth to a plan's time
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
    """It only warns: the holder may leave, or share the port, before the engine asks for it."""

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
    if failure == errno.EADDRINUSE:
        message = f"another process already listens on port {port}"
        yield warning(codes.LISTEN_UNAVAILABLE, message, "stop it, or pass another `--port`")
    elif failure == errno.EADDRNOTAVAIL:
        message = f"--host {host} is not an address of this container's"
        fix = Fix("pass ", SetFlag("--host", "0.0.0.0"), ", and publish it there")
        yield warning(codes.LISTEN_UNAVAILABLE, message, fix)
    elif failure == errno.EACCES:
        message = f"this user may not listen on port {port}"
        fix = Fix("pass ", SetFlag("--port", UNPRIVILEGED_PORT), f", and publish that as {port}")
        yield warning(codes.LISTEN_UNAVAILABLE, message, fix)


def _bind(host: str, port: int) -> int | None:
    """The error's number. A name is not looked up, as that could hang."""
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
    except OverflowError:  # args.invalid says that it is no port
        return None
    finally:
        trial.close()
    return None
