"""Thread binding, process layout and compilation on CPU."""

from collections.abc import Iterator

from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.processes import (
    MULTIPROCESSING,
    has_worker_processes,
    lacks_shm,
    share_threads,
)
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.versions import release_of
from entrypoint.plan import Finding, SetEnv, SetFlag, change, warning
from entrypoint.rules import fixes
from entrypoint.rules.resources import compute_threads, cpu_quota, memory_room
from entrypoint.units import GIB, parse_cpu_list

BIND = "VLLM_CPU_OMP_THREADS_BIND"
UNBOUND = ("nobind", "all")
COMPILATION = ("--enforce-eager", "--optimization-level", "--compilation-config")
# Up to here, the core that vLLM reserves, and its minute and more of compiling, cost too much.
FEW_CPUS = 4
LITTLE_MEMORY = 4 * GIB  # here a third process and the compiler take a seventh of it


def _is_small(draft: VllmDraft) -> bool:
    few_cpus = (compute_threads(draft) or FEW_CPUS + 1) <= FEW_CPUS
    return few_cpus or (memory_room(draft).budget or 2 * LITTLE_MEMORY) <= LITTLE_MEMORY


def is_unbound(draft: VllmDraft) -> bool:
    default = "auto" if release_of(draft).has("cpu-auto-bind") else "all"
    return draft.env.get(BIND, default) in UNBOUND


def choose_binding(draft: VllmDraft) -> Iterator[Finding]:
    word = "nobind" if release_of(draft).has("cpu-nobind") else "all"
    given = draft.env.get(BIND)
    if given == word or (given is None and is_unbound(draft)):
        return
    if cause := _against_binding(draft, given):
        was = "" if given is None else f" in place of {given}"
        fix = (
            fixes.more_shm(draft.machine, GIB) + " to keep a binding"
            if given and "shm" in cause
            else None
        )
        yield change("threads.binding", f"{BIND}={word}{was}: {cause}", SetEnv(BIND, word), fix=fix)


def _against_binding(draft: VllmDraft, given: str | None) -> str | None:
    release, cpu, topology = release_of(draft), draft.machine.cpu, topology_of(draft)
    quota = cpu_quota(draft)
    if given in UNBOUND or (given == "auto" and not release.has("cpu-auto-bind")):
        return f"{release} would read that word as a list of CPUs"
    if given not in (None, "auto") and (fault := _fault_in_list(draft, given or "")):
        return fault
    if quota is not None and (cpu.visible is None or quota < cpu.visible):
        return (
            f"binding ignores the quota of {quota:g} CPU(s), and pins threads to CPUs that others"
            " share"
        )
    if (
        lacks_shm(draft)
        and topology.shards * topology.dp == 1
        and release.has("cpu-worker-process")
    ):
        return "binding needs a worker process, for which /dev/shm is too small"
    if given in (None, "auto") and topology.workers > (cpu.numa_nodes or topology.workers):
        return "automatic binding needs a NUMA node for each worker"
    if given is None and (_is_small(draft) or (draft.request.model_file.num_cpus or 0) >= 1):
        return (
            None
            if "VLLM_CPU_NUM_OF_RESERVED_CPU" in draft.env
            else "automatic binding would idle a core and add a process"
        )
    return None


def _fault_in_list(draft: VllmDraft, given: str) -> str | None:
    cpu, workers = draft.machine.cpu, topology_of(draft).workers
    ranks = [parse_cpu_list(part) for part in given.split("|")]
    if None in ranks:
        return "that is not a list of CPUs"
    if len(ranks) < workers:
        return f"it names CPUs for {len(ranks)} of {workers} workers"
    wanted = {number for rank in ranks for number in rank or ()}
    ours = parse_cpu_list(cpu.affinity or "") or (
        cpu.visible and set(range(cpu.host or cpu.visible))
    )
    if ours and not wanted <= ours:
        return f"this container lacks CPU {min(wanted - ours)}"
    if draft.machine.in_container and release_of(draft).has("cpu-bind-needs-privilege"):
        return f"{release_of(draft)} needs a privileged container to bind"
    return None


def choose_processes(draft: VllmDraft) -> Iterator[Finding]:
    release, topology = release_of(draft), topology_of(draft)
    plugins = release.install.plugins
    lacks_ipex = plugins is not None and not any(name.startswith("intel") for name in plugins)
    if release.has("cpu-v1-needs-ipex") and lacks_ipex and "VLLM_USE_V1" not in draft.env:
        message = f"VLLM_USE_V1=0: without IPEX, {release}'s V1 engine fails every request"
        yield change("process.layout", message, SetEnv("VLLM_USE_V1", "0"))
    is_chosen = MULTIPROCESSING in draft.env or draft.args.has("--distributed-executor-backend")
    if (
        has_worker_processes(draft)
        and topology.shards * topology.dp == 1
        and is_unbound(draft)
        and not is_chosen
    ):
        message = f"{MULTIPROCESSING}=0: one process fewer saves 400 MiB, and needs no /dev/shm"
        yield change("process.layout", message, SetEnv(MULTIPROCESSING, "0"))


def choose_threads(draft: VllmDraft) -> Iterator[Finding]:
    cpus = compute_threads(draft)
    skips_binding = release_of(draft).has("cpu-worker-process") and not has_worker_processes(draft)
    if cpus is not None and (is_unbound(draft) or skips_binding):
        yield from share_threads(
            draft, cpus, topology_of(draft).api_servers if cpus > FEW_CPUS else 0
        )


def is_eager(draft: VllmDraft) -> bool:
    return bool(draft.args.switch("--enforce-eager")) or not release_of(draft).has("cpu-v1")


def choose_compilation(draft: VllmDraft) -> Iterator[Finding]:
    topology, no_compiler = topology_of(draft), draft.machine.compilers.cxx is False
    if (
        topology.pp > 1
        and draft.args.switch("--enforce-eager")
        and release_of(draft).has("cpu-kv-bytes")
    ):
        message = "with --enforce-eager, pipeline stages on CPU die on their first request"
        yield warning("compile.pipeline", message, "leave out --enforce-eager")
    if is_eager(draft) or draft.args.has(*COMPILATION):
        return
    if topology.pp > 1 or topology.several_nodes:
        if no_compiler:
            yield warning(
                "compile.no-compiler",
                "vLLM will compile the model, and there is no g++",
                "install g++ in the image",
            )
    elif no_compiler or _is_small(draft):
        cause = (
            "there is no C++ compiler"
            if no_compiler
            else "in a pod this small, compiling takes minutes for a sixth more speed"
        )
        fix = None if no_compiler else "pass `--no-enforce-eager` to compile anyway"
        yield change(
            "compile.eager", f"--enforce-eager: {cause}", SetFlag("--enforce-eager"), fix=fix
        )


def check_instructions(draft: VllmDraft) -> Iterator[Finding]:
    flags, release = draft.machine.cpu.flags, release_of(draft)
    is_x86 = flags is not None and ("sse2" in flags or "avx" in flags or "avx2" in flags)
    if flags is None or not is_x86:
        return
    needs_512 = release.install.device == "cpu" and not release.has("cpu-avx2-image")
    wanted = "avx512f" if needs_512 else "avx2" if release.install.device == "cpu" else "avx"
    if wanted not in flags and not (wanted == "avx" and "avx2" in flags):
        message = (
            f"this CPU shows no {wanted}, without which official images of {release} may die of an"
            " illegal instruction"
        )
        fix = (
            "in a VM, set the hypervisor's CPU model to host; else use a newer image or another"
            " node"
        )
        yield warning("cpu.instructions", message, fix)
