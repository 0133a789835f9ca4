"""Threads, and where the server listens."""

from collections.abc import Iterator

from entrypoint.changes import Fix, SetFlag
from entrypoint.engines.engine import Address
from entrypoint.engines.llama.build import is_router
from entrypoint.engines.llama.grammar import ROUTER_FLAGS, LlamaDraft, LlamaGrammar
from entrypoint.plan import Finding, change, warning
from entrypoint.request.arguments import Arguments
from entrypoint.rules import container
from entrypoint.rules.resources import compute_threads, cpus_are_capped, usable_cpus
from entrypoint.units import counted


def choose_threads(draft: LlamaDraft) -> Iterator[Finding]:
    args, usable = draft.args, usable_cpus(draft)
    slots, given = args.integer("--parallel") or 1, args.integer("--threads")
    if args.has("--threads", "--cpu-mask", "--cpu-range"):
        if given and usable and given > usable + 1:
            cpus = counted(usable, "usable CPU")
            message = f"{args.find('--threads')} on {cpus} makes every token wait"
            yield warning(
                "threads.too-many",
                message,
                Fix("pass ", SetFlag("--threads", usable)),
                threads=given,
                cpus=usable,
            )
        elif given and usable and 0 < given < min(slots, usable):
            message = (
                f"{args.find('--threads')} serves {slots} slots, though {usable} CPUs are usable"
            )
            yield warning(
                "threads.too-few",
                message,
                Fix("pass ", SetFlag("--threads", usable)),
                threads=given,
                cpus=usable,
            )
        return
    threads = compute_threads(draft, at_least=slots)
    if threads is None or not cpus_are_capped(draft):
        return
    cause = "llama-server counts the host's cores, not this container's"
    if not is_router(draft):
        yield change(
            "threads.sized",
            f"--threads {threads}: {cause}",
            SetFlag("--threads", threads),
            threads=threads,
        )
    elif args.has(*ROUTER_FLAGS) and threads < (draft.machine.cpu.host or 0):
        yield warning(
            "threads.too-many",
            cause,
            Fix("pass ", SetFlag("--threads", threads), ", or set it in each preset"),
        )


def follow_kserve(draft: LlamaDraft) -> Iterator[Finding]:
    findings = container.follow_kserve(draft, "--alias")
    return (f for f in findings if f.code != "kserve.name" or not is_router(draft))


def listen_widely(draft: LlamaDraft) -> Iterator[Finding]:
    if draft.machine.in_container and not draft.args.has("--host"):
        message = "--host 0.0.0.0: nothing outside the container reaches the default, 127.0.0.1"
        yield change("listen.host", message, SetFlag("--host", "0.0.0.0"))


def address(args: Arguments) -> Address:
    host = (args.text("--host") or "").partition(",")[0] or None  # it may list several
    socket = host if host and host.endswith(".sock") else None
    port = None if socket else args.integer("--port") or _default_port(args)
    return Address(host, port, socket, args.has("--ssl-cert-file"), args.text("--api-prefix") or "")


def _default_port(args: Arguments) -> int | None:
    """It went from 8080 to 9931, so only the build's own --help can say."""
    grammar = args.grammar
    assert isinstance(grammar, LlamaGrammar)
    default = grammar.default("--port")
    return int(default) if grammar.listed.yes and default.isdecimal() else None
