"""What a GPU start holds in the host's memory."""

from collections.abc import Iterator

from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.versions import release_of
from entrypoint.plan import Finding, error
from entrypoint.rules import fixes
from entrypoint.rules.resources import memory_room
from entrypoint.units import GIB, human, split_quantity

PER_PROCESS = 3 * GIB  # torch with CUDA's libraries; an allowance, not measured
LMCACHE_DEFAULT_GB = 5.0  # its max_local_cpu_size
V0_SWAP_GIB = 4  # for each GPU, before V1
PINNED = ("KV offload", "LMCache")  # these are allocated whole at the start


def _claims(draft: VllmDraft) -> dict[str, int]:
    args, topology = draft.args, topology_of(draft)
    swap = args.number("--swap-space") if args.has("--swap-space") else V0_SWAP_GIB
    replicas = max(1, topology.workers // topology.shards)
    gibs = {
        "KV offload": (args.number("--kv-offloading-size") or 0) * replicas,
        "LMCache": _lmcache_gb(draft) * topology.workers,  # its size is for each rank
        "CPU offload": (args.number("--cpu-offload-gb") or 0) * topology.workers,
        "swap space": 0 if release_of(draft).has("v1") else (swap or 0) * topology.workers,
    }
    return {name: int(gib * GIB) for name, gib in gibs.items() if gib > 0}


def _lmcache_gb(draft: VllmDraft) -> float:
    is_off = draft.env.get("LMCACHE_LOCAL_CPU", "").lower() == "false"
    if is_off or "LMCacheConnector" not in str(draft.args.mapping("--kv-transfer-config")):
        return 0
    size = split_quantity(draft.env.get("LMCACHE_MAX_LOCAL_CPU_SIZE", ""))
    return float(size[0]) if size else LMCACHE_DEFAULT_GB


def host_need(draft: VllmDraft) -> int:
    topology = topology_of(draft)
    return sum(_claims(draft).values()) + (topology.workers + topology.api_servers) * PER_PROCESS


def check_host_memory(draft: VllmDraft) -> Iterator[Finding]:
    topology, room, claims = topology_of(draft), memory_room(draft), _claims(draft)
    need = host_need(draft)
    if room.budget is None or topology.ray or not claims or need <= room.budget:
        return
    terms = ", ".join(f"{name} {human(size)}" for name, size in claims.items())
    message = (
        f"{terms} over {topology.workers} rank(s), and vLLM's processes, "
        f"need about {human(need)} of the host's {human(room.budget)}"
    )
    pinned = sum(claims.get(name, 0) for name in PINNED)
    sees_all = "LMCACHE_CONFIG_FILE" not in draft.env and not topology.several_nodes
    fix = f"offload less, or {fixes.more_memory(draft.machine, need)}"
    yield error("memory.host", message, fix, certain=sees_all and room.overflows(pinned))
