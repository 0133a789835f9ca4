"""Give short names to the engines' flags and variables."""

RANK = "--max-lora-rank"
BIND, SPACE = "VLLM_CPU_OMP_THREADS_BIND", "VLLM_CPU_KVCACHE_SPACE"
BATCH, MEDIA_CACHE, DYNAMO = (
    "--max-num-batched-tokens",
    "--mm-processor-cache-gb",
    "TORCHDYNAMO_DISABLE",
)
TP, FRACTION = "--tensor-parallel-size", "--gpu-memory-utilization"
BYTECODE = "PYTHONPYCACHEPREFIX"
PLACEMENT = {"--n-gpu-layers", "--n-cpu-moe", "--tensor-split", "--device", "--ctx-size"}
MPS, HAMI = "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", "CUDA_DEVICE_MEMORY_LIMIT_0"
