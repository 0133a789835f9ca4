"""How this start is spread over processes, GPUs and machines."""

from dataclasses import dataclass

from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.model.facts import Checkpoint
from entrypoint.planning.draft import once

SPREADS = ("--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size")
JOINS_OTHERS = (
    "--headless",
    "--data-parallel-address",
    "--data-parallel-rank",
    "--data-parallel-start-rank",
    "--data-parallel-external-lb",
    "--data-parallel-hybrid-lb",
)
CONTEXT_SPREADS = ("--decode-context-parallel-size", "--prefill-context-parallel-size")
QUANTISED_BLOCK = 128  # the usual group of AWQ and GPTQ, and the block of FP8
UNSPLIT_METHOD = "bitsandbytes"  # its saved scales belong to whole tensors


@dataclass(frozen=True)
class Topology:
    tp: int
    pp: int
    dp: int
    workers: int  # on this machine
    api_servers: int
    several_nodes: bool
    ray: bool
    kv_connector: bool
    splits_context: bool
    is_front_end: bool  # all its workers are in other pods, whatever `workers` says

    @property
    def shards(self) -> int:
        return self.tp * self.pp

    @property
    def expert_shards(self) -> int:
        """Data-parallel ranks share out routed experts, with or without expert parallelism."""
        return self.tp * self.dp

    @property
    def must_agree(self) -> bool:
        """Other pods need the same dtype, backend and context, and may see other facts."""
        return self.several_nodes or self.ray or self.kv_connector


@once
def topology_of(draft: VllmDraft) -> Topology:
    args = draft.args

    def size(name: str, default: int = 1) -> int:
        return max(1, args.integer(name) or default)

    tp, pp, dp = map(size, SPREADS)
    nodes, local_dp = size("--nnodes"), size("--data-parallel-size-local", dp)
    if args.has("--data-parallel-rank", "--data-parallel-external-lb"):
        local_dp = 1
    shards = tp * pp * size("--prefill-context-parallel-size")
    backends = (args.text("--distributed-executor-backend"), args.text("--data-parallel-backend"))
    in_cluster = any(name in draft.env for name in ("RAY_ADDRESS", "RAY_NODE_COUNT"))
    return Topology(
        tp=tp,
        pp=pp,
        dp=dp,
        workers=max(1, shards * dp // nodes) if nodes > 1 else shards * local_dp,
        api_servers=0 if args.has("--headless") else size("--api-server-count", local_dp),
        several_nodes=nodes > 1 or local_dp < dp or args.has(*JOINS_OTHERS),
        ray="ray" in backends or args.has("--worker-use-ray") or (in_cluster and not backends[0]),
        kv_connector=args.has("--kv-transfer-config"),
        splits_context=max(map(size, CONTEXT_SPREADS)) > 1,
        is_front_end=args.integer("--data-parallel-size-local") == 0,
    )


def can_split(model: Checkpoint, tp: int) -> bool:
    """KV heads divide among the ranks, or are replicated evenly."""
    kv_heads = {layer.kv_heads for layer in model.layers if layer.kv_heads}
    return model.heads % tp == 0 and all(n % tp == 0 or tp % n == 0 for n in kv_heads)


def undivided(model: Checkpoint, tp: int) -> str | None:
    """What vLLM would fail to share out, beyond the heads."""
    counts = model.must_divide.items()
    return next((f"{count:,} {name}" for name, count in counts if count % tp), None)


def cuts_evenly(model: Checkpoint, tp: int) -> bool:
    """Each rank also gets whole rows of the feed-forward matrices, and whole blocks."""
    step = QUANTISED_BLOCK if model.quantization else 1
    has_whole_blocks = tp == 1 or model.stored.splitting.width % (tp * step) == 0
    return has_whole_blocks and not undivided(model, tp)


def _builds(model: Checkpoint, tp: int) -> bool:
    """Quantised blocks are not judged, as some kernels pad them."""
    if model.quantization == UNSPLIT_METHOD:
        return tp == 1
    is_even = model.stored.splitting.width % tp == 0 and not undivided(model, tp)
    return can_split(model, tp) and (is_even or not model.verified)


def split_over(model: Checkpoint | None, gpus: int) -> tuple[int, int]:
    """The widest valid tensor parallelism, and stages for the rest where the model takes them."""
    valid = [n for n in range(1, gpus + 1) if model is None or _builds(model, n)]
    if model and model.lacks_stages:
        return valid[-1], 1
    tp = max(n for n in valid if gpus % n == 0)
    return tp, gpus // tp


def can_use_all(model: Checkpoint, gpus: int) -> bool:
    tp, pp = split_over(model, gpus)
    return tp * pp == gpus and pp <= len(model.layers)
