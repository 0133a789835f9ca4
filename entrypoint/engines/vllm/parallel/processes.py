"""What vLLM's processes need of the container: threads and shared memory."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix, SetEnv
from entrypoint.core.finding import Finding, change, error, info, warning
from entrypoint.engines.vllm.arguments.defaults import on_cpu
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import may_turn_to_ray, runs_as_read
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.rules import platform_fixes
from entrypoint.rules.resources import cpu_quota, usable_cpus
from entrypoint.util.units import GIB, MIB, counted, human

MULTIPROCESSING = "VLLM_ENABLE_V1_MULTIPROCESSING"
RING_BYTES = 240 * MIB  # the larger of two rings, each of which vLLM checks against free space
COMFORTABLE_SHM = GIB
THREAD_POOLS = 4  # OpenMP, BLAS, the tokenizer's and torch's inter-op, each as wide as the host
STRUCTURED_OUTPUT = ("--structured-outputs-config", "--guided-decoding-backend")


def share_threads(draft: VllmDraft, cpus: int, reserved: int) -> Iterator[Finding]:
    topology = topology_of(draft)
    world = (
        f"world={topology.shards * topology.dp} (tp={topology.tp} pp={topology.pp}"
        f" dp={topology.dp})"
    )
    yield info(
        codes.THREADS_INPUTS,
        f"cpu_limit={cpus} {world} api_servers={topology.api_servers} reserved={reserved}",
        cpus=cpus,
        workers=topology.workers,
        reserved=reserved,
    )
    each, given = max(1, (cpus - reserved) // topology.workers), draft.env.get("OMP_NUM_THREADS")
    if given is None:
        kept = f", less {reserved} for the API server" if reserved and cpus > reserved else ""
        message = (
            f"OMP_NUM_THREADS={each} for each worker, {each * topology.workers} in total:"
            f" this container has {counted(cpus, 'CPU')}{kept}"
        )
        yield change(
            codes.THREADS_SIZED, message, SetEnv("OMP_NUM_THREADS", str(each)), threads=each
        )
    elif given.isdecimal() and int(given[:9]) * topology.workers > max(cpus + 1, topology.workers):
        workers = counted(topology.workers, "worker")
        message = f"OMP_NUM_THREADS={given} for {workers} oversubscribes {counted(cpus, 'CPU')}"
        fix = Fix("set ", SetEnv("OMP_NUM_THREADS", str(each)))
        yield warning(codes.THREADS_TOO_MANY, message, fix, threads=int(given[:9]), cpus=cpus)
    else:
        yield info(codes.THREADS_SIZED, f"OMP_NUM_THREADS={given} is kept")


def has_worker_processes(draft: VllmDraft) -> bool:
    topology = topology_of(draft)
    if topology.is_front_end:
        return False
    if topology.workers > 1 or (topology.shards > 1 and not topology.ray):
        return True
    if draft.args.text("--distributed-executor-backend") == "mp":
        return True
    separate = on_cpu(draft) and release_of(draft).has(traits.CPU_WORKER_PROCESS).likely
    return separate and draft.env.get(MULTIPROCESSING, "1") == "1"


def lacks_shm(draft: VllmDraft) -> bool:
    shm = draft.machine.memory.shm
    return shm is not None and shm < RING_BYTES


def check_shm(draft: VllmDraft) -> Iterator[Finding]:
    shm, topology = draft.machine.memory.shm, topology_of(draft)
    if shm is None or not lacks_shm(draft) or not has_worker_processes(draft):
        return
    uses_rings = topology.shards > 1 or on_cpu(draft) or topology.dp == 1
    checks_rings = uses_rings and release_of(draft).has(traits.CHECKS_SHM).yes
    fails = (
        runs_as_read(draft)
        .unless(topology.ray or may_turn_to_ray(draft), "Ray may place the workers elsewhere")
        .unless(not checks_rings, "only what vLLM and NCCL write there takes room")
    )
    message = (
        f"/dev/shm has {human(shm)} free, and a start with"
        f" {counted(topology.workers, 'worker process')} needs {human(RING_BYTES)} or more"
    )
    fix = platform_fixes.more_shm(draft.machine, COMFORTABLE_SHM)
    yield error(codes.SHM_SMALL, message, fix, rests_on=fails, free=shm, needed=RING_BYTES)


def check_thread_pools(draft: VllmDraft) -> Iterator[Finding]:
    cpu, topology, usable = draft.machine.cpu, topology_of(draft), usable_cpus(draft)
    if cpu.visible is None:
        return
    expected = THREAD_POOLS * cpu.visible * (topology.workers + topology.api_servers)
    if cpu.max_threads and cpu.max_threads < expected:
        message = (
            f"this container may have {cpu.max_threads} threads, and vLLM may start {expected}"
        )
        fix = (
            "raise the limit (--pids-limit, the kubelet's podPidsLimit, ulimit -u) to"
            f" {2 * expected}"
        )
        yield warning(codes.THREADS_CAPPED, message, fix, limit=cpu.max_threads, needed=expected)
    is_narrow = cpu_quota(draft) and usable and cpu.visible > 4 * usable
    if is_narrow and draft.args.has(*STRUCTURED_OUTPUT) and "PYTHON_CPU_COUNT" not in draft.env:
        message = (
            f"grammars compile in a pool sized for the host's {cpu.visible} CPUs, which stalls"
            " decoding"
        )
        yield warning(
            codes.THREADS_GRAMMAR_POOL,
            message,
            Fix("on Python 3.13 or later, set ", SetEnv("PYTHON_CPU_COUNT", str(usable))),
        )
