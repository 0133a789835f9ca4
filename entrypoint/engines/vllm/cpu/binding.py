"""Choose how vLLM binds threads to CPUs, and how many processes and threads it runs."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Finding, change, repair
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.processes import (
    MULTIPROCESSING,
    has_worker_processes,
    lacks_shm,
    share_threads,
)
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.rules import platform_fixes
from entrypoint.rules.resources import compute_threads, cpu_quota, memory_budget
from entrypoint.util.units import GIB, parse_cpu_list

BIND = "VLLM_CPU_OMP_THREADS_BIND"
# Each of these values turns binding off, in different releases.
UNBOUND = ("nobind", "all")
# With this many CPUs or fewer, the core that vLLM reserves costs too much, and so does the minute
# or more that it spends compiling.
FEW_CPUS = 4
LITTLE_MEMORY = 4 * GIB  # A third process and the compiler take a seventh of this much memory.


def is_small(draft: VllmDraft) -> bool:
    """Return whether the container has few CPUs or little memory. An unknown amount is ample."""
    few_cpus = (compute_threads(draft) or FEW_CPUS + 1) <= FEW_CPUS
    return few_cpus or (memory_budget(draft).budget or 2 * LITTLE_MEMORY) <= LITTLE_MEMORY


def is_unbound(draft: VllmDraft) -> bool:
    """Return whether vLLM will leave its threads free to run on any CPU."""
    default = "auto" if release_of(draft).has(traits.CPU_AUTO_BIND).likely else "all"
    return draft.env.get(BIND, default) in UNBOUND


def choose_binding(draft: VllmDraft) -> Iterator[Finding]:
    """Turn thread binding off where it would fail or would slow the server down."""
    release, given = release_of(draft), draft.env.get(BIND)
    off = "nobind" if release.has(traits.CPU_NOBIND).likely else "all"
    if given == off or (given is None and is_unbound(draft)):
        return
    cause, unbind = _reason_not_to_bind(draft, given), SetEnv(BIND, off)
    if cause and given is None:
        yield change(codes.THREADS_BINDING, f"{unbind}: {cause}", unbind, about=BIND)
    elif cause:
        more_shm = Fix(platform_fixes.more_shm(draft.machine, GIB), " to keep a binding")
        yield repair(
            codes.THREADS_BINDING,
            f"{BIND}={given} cannot be used: {cause}",
            f"it is set to {off}",
            unbind,
            rests_on=release.checked,
            fix=more_shm if _needs_more_shm(draft) else None,
            about=BIND,
        )


def _needs_more_shm(draft: VllmDraft) -> bool:
    """Return whether binding would give a lone worker a process that /dev/shm is too small for."""
    topology = topology_of(draft)
    has_process = release_of(draft).has(traits.CPU_WORKER_PROCESS).likely
    return lacks_shm(draft) and topology.shards * topology.dp == 1 and has_process


def _reason_not_to_bind(draft: VllmDraft, given: str | None) -> str | None:
    """Return why the `given` binding, or vLLM's default, should not be used, or None if it can."""
    release, cpu, topology = release_of(draft), draft.machine.cpu, topology_of(draft)
    quota = cpu_quota(draft)
    if given in UNBOUND or (given == "auto" and not release.has(traits.CPU_AUTO_BIND).likely):
        return f"{release} would read that value as a list of CPUs"
    if given not in (None, "auto") and (fault := _fault_in_list(draft, given or "")):
        return fault
    if quota is not None and (cpu.visible is None or quota < cpu.visible):
        return f"binding ignores the CPU quota of {quota:g}, and pins threads to shared CPUs"
    if _needs_more_shm(draft):
        return "binding needs a worker process, for which /dev/shm is too small"
    if given in (None, "auto") and topology.workers > (cpu.numa_nodes or topology.workers):
        return "automatic binding needs a NUMA node for each worker"
    is_tuned = given is not None or "VLLM_CPU_NUM_OF_RESERVED_CPU" in draft.env
    if not is_tuned and (is_small(draft) or (draft.request.model_file.num_cpus or 0) >= 1):
        return "automatic binding would leave a core idle and add a process"
    return None


def _fault_in_list(draft: VllmDraft, given: str) -> str | None:
    """Return why the user's CPU lists, one for each worker, cannot work, or None if they can."""
    cpu, workers = draft.machine.cpu, topology_of(draft).workers
    ranks = [parse_cpu_list(part) for part in given.split("|")]
    if None in ranks:
        return "the value is not a list of CPUs"
    if len(ranks) < workers:
        return f"the value lists CPUs for only {len(ranks)} of {workers} workers"
    wanted = {number for rank in ranks for number in rank or ()}
    available = parse_cpu_list(cpu.affinity or "") or (
        cpu.visible and set(range(cpu.host or cpu.visible))
    )
    if available and not wanted <= available:
        return f"this container lacks CPU {min(wanted - available)}"
    if draft.machine.in_container and release_of(draft).has(traits.CPU_BIND_NEEDS_PRIVILEGE).likely:
        return f"{release_of(draft)} needs a privileged container to bind"
    return None


def choose_processes(draft: VllmDraft) -> Iterator[Finding]:
    """Avoid a V1 engine that cannot serve, and run a lone unbound worker in one process fewer."""
    release, topology = release_of(draft), topology_of(draft)
    plugins = release.install.plugins
    lacks_ipex = plugins is not None and not any(name.startswith("intel") for name in plugins)
    if release.has(traits.CPU_V1_NEEDS_IPEX).yes and lacks_ipex and "VLLM_USE_V1" not in draft.env:
        message = f"VLLM_USE_V1=0: without IPEX, {release}'s V1 engine fails every request"
        yield change(codes.PROCESS_LAYOUT, message, SetEnv("VLLM_USE_V1", "0"), about="VLLM_USE_V1")
    is_chosen = MULTIPROCESSING in draft.env or draft.args.has("--distributed-executor-backend")
    if (
        has_worker_processes(draft)
        and topology.shards * topology.dp == 1
        and is_unbound(draft)
        and not is_chosen
    ):
        message = f"{MULTIPROCESSING}=0: one process fewer saves 400 MiB, and needs no /dev/shm"
        yield change(
            codes.PROCESS_LAYOUT, message, SetEnv(MULTIPROCESSING, "0"), about=MULTIPROCESSING
        )


def choose_threads(draft: VllmDraft) -> Iterator[Finding]:
    """Set the number of threads, unless vLLM's binding sets it."""
    cpus = compute_threads(draft)
    binds_in_worker_process = release_of(draft).has(traits.CPU_WORKER_PROCESS).likely
    skips_binding = binds_in_worker_process and not has_worker_processes(draft)
    if cpus is not None and (is_unbound(draft) or skips_binding):
        reserved = topology_of(draft).api_servers if cpus > FEW_CPUS else 0
        yield from share_threads(draft, cpus, reserved)
