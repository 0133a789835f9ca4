"""Choose and check llama-server's threads, and find the address on which it listens."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, change, warning
from entrypoint.engines.engine import Address
from entrypoint.engines.llama.arguments.grammar import (
    ROUTER_FLAGS,
    LlamaDraft,
    LlamaGrammar,
    as_set,
    grammar_of,
)
from entrypoint.engines.llama.install.features import is_router
from entrypoint.request.arguments import Arguments
from entrypoint.rules import container
from entrypoint.rules.resources import compute_threads, cpu_quota, cpus_are_capped, usable_cpus
from entrypoint.util.units import counted

# One more thread for the fraction of a CPU quota helps once the quota is this many times the
# number of whole CPUs. In `scripts/benchmark --only threads`, prompts gain from a quota of 1.1 on,
# and decoding from 1.5.
WORTH_FOR_PROMPTS, WORTH_FOR_DECODING = 1.1, 1.4
# The probe records a default only up to its first dot, so 127.0.0.1 is "127".
LOOPBACK_DEFAULTS = ("127", "localhost", "")


def check_threads(draft: LlamaDraft) -> Iterator[Finding]:
    args, usable = draft.args, usable_cpus(draft)
    slots, given = args.integer("--parallel") or 1, args.integer("--threads")
    if not given or not usable:
        return
    option, fix = args.find("--threads"), Fix("pass ", SetFlag("--threads", usable))
    about = as_set(draft, "--threads")
    if given > usable + 1:
        message = f"{option} on {counted(usable, 'usable CPU')} makes every token wait"
        yield warning(codes.THREADS_TOO_MANY, message, fix, about=about, threads=given, cpus=usable)
    elif 0 < given < min(slots, usable):
        message = f"{option} serves {slots} slots, though {usable} CPUs are usable"
        yield warning(codes.THREADS_TOO_FEW, message, fix, about=about, threads=given, cpus=usable)


def choose_threads(draft: LlamaDraft) -> Iterator[Finding]:
    args, slots = draft.args, draft.args.integer("--parallel") or 1
    if args.has("--threads", "--cpu-mask", "--cpu-range"):
        return
    threads = compute_threads(draft, at_least=slots)
    if threads is None or not cpus_are_capped(draft):
        return
    cause = "llama-server counts the host's cores, not this container's"
    if not is_router(draft):
        decoding = _with_fraction(draft, threads, WORTH_FOR_DECODING)
        prompts = _with_fraction(draft, threads, WORTH_FOR_PROMPTS)
        flags = [SetFlag("--threads", decoding)]
        if prompts > decoding and not args.has("--threads-batch"):
            flags.append(SetFlag("--threads-batch", prompts))
        message = f"{' '.join(map(str, flags))}: {cause}"
        yield change(codes.THREADS_SIZED, message, *flags, threads=decoding)
    elif args.has(*ROUTER_FLAGS) and threads < (draft.machine.cpu.host or 0):
        yield warning(
            codes.THREADS_TOO_MANY,
            cause,
            Fix("pass ", SetFlag("--threads", threads), ", or set it in each preset"),
        )


def _with_fraction(draft: LlamaDraft, threads: int, least_ratio: float) -> int:
    """Return `threads`, plus one if the fraction of the CPU quota is worth another thread.

    The quota must be the only limit: there must be a spare core, and no `num_cpus` in the way.
    """
    quota, cpu = cpu_quota(draft) or 0, draft.machine.cpu
    has_spare_core = all(count > threads for count in (cpu.visible, cpu.cores) if count)
    is_hinted = 0 < (draft.request.model_file.num_cpus or 0) <= threads
    fraction_helps = threads * least_ratio <= quota < threads + 1
    return threads + 1 if fraction_helps and has_spare_core and not is_hinted else threads


def follow_kserve(draft: LlamaDraft) -> Iterator[Finding]:
    """Apply KServe's conventions, except that a router is not given one model's name."""
    findings = container.follow_kserve(draft, "--alias")
    return (each for each in findings if each.code != codes.KSERVE_NAME or not is_router(draft))


def check_default_host(draft: LlamaDraft) -> Iterator[Finding]:
    """Warn if llama-server would listen only on loopback inside a container.

    The launcher never widens the address, because loopback may be the server's only protection.
    """
    is_loopback = grammar_of(draft).default("--host") in LOOPBACK_DEFAULTS
    if draft.machine.in_container and is_loopback and not draft.args.has("--host"):
        message = (
            "llama-server listens on 127.0.0.1 by default, which a published port or a probe"
            " cannot reach"
        )
        yield warning(codes.LISTEN_HOST, message, container.advice_to_listen_widely(draft))


def address(args: Arguments) -> Address:
    # --host may list several addresses.
    host = (args.text("--host") or "").partition(",")[0] or None
    socket = host if host and host.endswith(".sock") else None
    port = None if socket else args.integer("--port") or _default_port(args)
    return Address(host, port, socket, args.has("--ssl-cert-file"), args.text("--api-prefix") or "")


def _default_port(args: Arguments) -> int | None:
    """Return the default port from the build's own --help, or None if that is not known.

    The default changed from 8080 to 9931, so it cannot be assumed.
    """
    grammar = args.grammar
    assert isinstance(grammar, LlamaGrammar)
    default = grammar.default("--port")
    return int(default) if grammar.listed.yes and default.isdecimal() else None
