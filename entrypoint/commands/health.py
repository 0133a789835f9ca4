"""`health` asks the engine in this container whether it is serving.

The engine's address comes from the arguments and the environment of its running process.
"""

import contextlib
import http.client
import socket
import ssl
from collections.abc import Mapping, Sequence

import psutil

from entrypoint.commands.options import parse_options
from entrypoint.core.errors import ProgramError
from entrypoint.engines.engine import Address
from entrypoint.engines.recognition import ENGINES
from entrypoint.engines.running import running_engines
from entrypoint.machine.facts import Machine
from entrypoint.planning.runner import run_steps
from entrypoint.request.request import Request
from entrypoint.request.settings import Settings

TIMEOUT_SECONDS = 4  # This is within the timeout of the images' HEALTHCHECK.
LOOPBACK_FOR_WILDCARD = {None: "127.0.0.1", "": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    parse_options("health", args)
    return 0 if is_serving() else 1


def is_serving() -> bool:
    start = _running_start()
    if start is None:
        return False
    process, request = start
    engine = ENGINES[request.invocation.engine or ""].planner()
    draft = engine.begin(request, Machine(), request.invocation.program)
    address = engine.address(run_steps(draft, engine.read_settings)[0].args)
    if address is None:  # A worker has no HTTP server.
        return True
    if address.port is None and address.socket is None:
        address = address._replace(port=_listening_port(process))
        if address.port is None:
            return False
    try:
        with contextlib.closing(_connect(address)) as connection:
            if address.grpc:  # A gRPC server listens only once the model is loaded.
                connection.connect()
                return True
            connection.request("GET", f"{address.prefix}/health")
            return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False


def _running_start() -> tuple[psutil.Process, Request] | None:
    """Return the engine's process and the request that started it, or None if no engine runs."""
    try:
        engines = list(running_engines())
    except OSError as failure:
        message = f"health finds the engine through /proc, which cannot be read: {failure.strerror}"
        raise ProgramError(1, message) from None
    for pid, invocation in engines:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            return process, Request(invocation, process.environ(), Settings())
    return None


def _listening_port(process: psutil.Process) -> int | None:
    """Return the first TCP port on which the process listens, or None if none is found.

    The engine's --help would show its default port, but running that would start CUDA every time.
    """
    with contextlib.suppress(psutil.Error):
        for connection in process.net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN:
                return connection.laddr.port
    return None


def _connect(address: Address) -> http.client.HTTPConnection:
    if address.socket:
        connection = http.client.HTTPConnection("localhost", timeout=TIMEOUT_SECONDS)
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(TIMEOUT_SECONDS)
        connection.sock.connect(address.socket)
        return connection
    host = LOOPBACK_FOR_WILDCARD.get(address.host) or str(address.host)
    if not address.tls:
        return http.client.HTTPConnection(host, address.port, timeout=TIMEOUT_SECONDS)
    # The certificate names the service, not loopback, and nothing secret is sent.
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return http.client.HTTPSConnection(host, address.port, timeout=TIMEOUT_SECONDS, context=context)
