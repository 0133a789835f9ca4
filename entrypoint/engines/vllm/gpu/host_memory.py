"""What a GPU start holds in the host's memory."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.edits import Fix
from entrypoint.core.finding import Finding, error
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import may_turn_to_ray, runs_as_read
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import lora, weights
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.rules import platform_fixes
from entrypoint.rules.resources import memory_budget, watcher_bytes
from entrypoint.util.units import GIB, counted, human, split_quantity

PER_PROCESS = 3 * GIB  # torch with CUDA's libraries; an allowance, not measured
LMCACHE_DEFAULT_GB = 5.0  # its max_local_cpu_size
V0_SWAP_GIB = 4  # for each GPU, before V1
PINNED = ("KV offload", "LMCache")  # these are allocated whole at the start


def _claims(draft: VllmDraft) -> dict[str, int]:
    args, topology = draft.args, topology_of(draft)
    swap = args.number("--swap-space") if args.has("--swap-space") else V0_SWAP_GIB
    if release_of(draft).has(traits.V1_BY_DEFAULT).likely:
        swap = 0
    replicas = max(1, topology.workers // topology.shards)
    gibs = {
        "KV offload": (args.number("--kv-offloading-size") or 0) * replicas,
        "LMCache": _lmcache_gb(draft) * topology.workers,  # its size is for each rank
        "CPU offload": (args.number("--cpu-offload-gb") or 0) * topology.workers,
        "swap space": (swap or 0) * topology.workers,
    }
    claims = {name: int(gib * GIB) for name, gib in gibs.items()}
    if draft.model:
        claims["n-gram tables"] = weights.on_the_host(draft, draft.model)  # replicas share them
        claims["LoRA adapters"] = topology.workers * lora.kept_on_the_host(draft, draft.model)
    return {name: size for name, size in claims.items() if size > 0}


def _lmcache_gb(draft: VllmDraft) -> float:
    is_off = draft.env.get("LMCACHE_LOCAL_CPU", "").lower() == "false"
    if is_off or "LMCacheConnector" not in str(draft.args.mapping("--kv-transfer-config")):
        return 0
    size = split_quantity(draft.env.get("LMCACHE_MAX_LOCAL_CPU_SIZE", ""))
    return float(size[0]) if size else LMCACHE_DEFAULT_GB


def host_need(draft: VllmDraft) -> int:
    topology = topology_of(draft)
    processes = (topology.workers + topology.api_servers) * PER_PROCESS + watcher_bytes(draft)
    return sum(_claims(draft).values()) + processes


def check_host_memory(draft: VllmDraft) -> Iterator[Finding]:
    topology, room, claims = topology_of(draft), memory_budget(draft), _claims(draft)
    need = host_need(draft)
    if topology.ray or topology.is_front_end:
        return
    if room.budget is None or not claims or need <= room.budget:
        return
    terms = ", ".join(f"{name} {human(size)}" for name, size in claims.items())
    message = (
        f"{terms} over {counted(topology.workers, 'rank')}, and vLLM's processes, "
        f"need about {human(need)} of the host's {human(room.budget)}"
    )
    pinned = sum(claims.get(name, 0) for name in PINNED)
    fails = (
        runs_as_read(draft)
        .unless(not room.overflows(pinned), "only a part of that is allocated at the start")
        .unless("LMCACHE_CONFIG_FILE" in draft.env, "LMCache's own file may set another size")
        .unless(topology.several_nodes or may_turn_to_ray(draft), "other nodes may hold a share")
    )
    fix = Fix("offload less, or ", platform_fixes.more_memory(draft.machine, need))
    yield error(codes.MEMORY_HOST, message, fix, rests_on=fails, needed=need, budget=room.budget)
