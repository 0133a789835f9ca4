"""Ask the engine in this container whether it serves, wherever its arguments make it listen."""

import contextlib
import http.client
import socket
import ssl

import psutil

from entrypoint.engines.engine import run_steps
from entrypoint.machine.facts import Machine
from entrypoint.machine.serving import running_engines
from entrypoint.plan import ProgramError
from entrypoint.preflight import engine_of
from entrypoint.request.arguments import Arguments
from entrypoint.request.request import Request
from entrypoint.request.settings import Settings

SECONDS = 4  # within the images' HEALTHCHECK timeout
WILDCARDS = {None: "127.0.0.1", "": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def is_serving() -> bool:
    request = _running_start()
    if request is None:
        return False
    engine = engine_of(request.invocation.engine or "")
    draft = engine.begin(request, Machine(), request.invocation.program)
    args = run_steps(draft, engine.read_settings)[0].args
    if args.has("--headless"):  # a worker has no HTTP server
        return True
    try:
        with contextlib.closing(_connect(args, engine.port(args))) as connection:
            connection.request("GET", f"{args.text('--api-prefix') or ''}/health")
            return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False


def _running_start() -> Request | None:
    try:
        engines = list(running_engines())
    except OSError as failure:
        message = f"health finds the engine through /proc, which cannot be read: {failure.strerror}"
        raise ProgramError(1, message) from None
    for process, invocation in engines:
        with contextlib.suppress(psutil.Error, OSError):
            return Request(invocation, process.environ(), Settings())
    return None


def _connect(args: Arguments, port: int | None) -> http.client.HTTPConnection:
    host = args.text("--host")
    if port is None:
        connection = http.client.HTTPConnection("localhost", timeout=SECONDS)
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(SECONDS)
        connection.sock.connect(args.text("--uds") or host or "")
        return connection
    address = WILDCARDS.get(host) or str(host)
    if not args.has("--ssl-certfile", "--ssl-cert-file"):
        return http.client.HTTPConnection(address, port, timeout=SECONDS)
    # The certificate names the service, not loopback, and nothing secret is sent.
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return http.client.HTTPSConnection(address, port, timeout=SECONDS, context=context)
