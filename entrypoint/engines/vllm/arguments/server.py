"""Work out where vLLM's server listens, and under which name it serves the model."""

from collections.abc import Iterator

from entrypoint.core.finding import Finding
from entrypoint.engines.engine import Address
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, model_option
from entrypoint.request.arguments import Arguments
from entrypoint.rules import container

DEFAULT_PORT = 8000


def follow_kserve(draft: VllmDraft) -> Iterator[Finding]:
    """Apply KServe's conventions to the server, unless --headless means that there is none."""
    if not draft.args.has("--headless"):
        option = model_option(draft)
        alias = option.value if option else None
        yield from container.follow_kserve(draft, "--served-model-name", alias)


def address(args: Arguments) -> Address | None:
    """Return where the server will listen, or None for a headless start."""
    if args.has("--headless"):
        return None
    socket = args.text("--uds")
    port = None if socket else args.integer("--port") or DEFAULT_PORT
    tls, grpc = args.has("--ssl-certfile"), bool(args.switch("--grpc"))
    return Address(args.text("--host"), port, socket, tls, grpc=grpc)
