"""List a start that has each conflict, and a near miss that does not."""

from typing import NamedTuple

from support.planning import gpu, gpu_node, llama_pod, vllm_pod

H100 = gpu("80Gi", "9.0")
NODE, PAIR = gpu_node(H100), gpu_node(H100, H100)
LLAMA = llama_pod("32Gi")
ALLOCATOR = "PYTORCH_CUDA_ALLOC_CONF"
EXPANDABLE = f"{ALLOCATOR}=expandable_segments:True"
CONNECTOR = '--kv-transfer-config {"kv_connector":"ExampleConnector","kv_role":"kv_both"}'
LMCACHE = '--kv-transfer-config {"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}'
TOOLS, BATCH = "--enable-auto-tool-choice", "--max-num-batched-tokens"
KEY, CERT = "--ssl-key-file", "--ssl-cert-file"


def llama_build(number):
    return llama_pod("32Gi", llama_server={"device": "cpu", "version": number})


class Case(NamedTuple):
    """A start is written as in a shell, with variables first and a model's shape after `@`."""

    machine: dict
    faulty: str
    near_miss: str
    level: str
    about: str


CASES = {
    "tool-parser": Case(
        NODE,
        f"@smol {TOOLS}",
        f"@smol {TOOLS} --tool-call-parser hermes",
        "error",
        f"{TOOLS} --tool-call-parser",
    ),
    "reasoning-parser": Case(
        gpu_node(H100, version="0.8.2"),
        "@smol --enable-reasoning",
        "@smol --enable-reasoning --reasoning-parser deepseek_r1",
        "error",
        "--enable-reasoning --reasoning-parser",
    ),
    "log-outputs": Case(
        gpu_node(H100, version="0.11.0"),
        "@smol --enable-log-outputs",
        "@smol --enable-log-outputs --enable-log-requests",
        "error",
        "--enable-log-outputs --enable-log-requests",
    ),
    "lora-modules": Case(
        NODE,
        "@smol --lora-modules a=org/a --no-enable-lora",
        "@smol --lora-modules a=org/a --enable-lora",
        "error",
        "--lora-modules --enable-lora",
    ),
    "request-metrics": Case(
        NODE,
        "@smol --enable-per-request-metrics --disable-log-stats",
        "@smol --no-enable-per-request-metrics --disable-log-stats",
        "error",
        "--enable-per-request-metrics --disable-log-stats",
    ),
    "quantization-method": Case(
        NODE, "@qwen-awq -q gptq", "@qwen-awq -q awq_marlin", "error", "--quantization"
    ),
    "v1-on-cpu": Case(
        vllm_pod("16Gi", version="0.9.0.1"),
        "VLLM_USE_V1=1 @smol",
        "VLLM_USE_V1=0 @smol",
        "error",
        "VLLM_USE_V1",
    ),
    "v1-on-old-gpu": Case(
        gpu_node(gpu("15Gi", "7.5"), version="0.8.2"),
        "VLLM_USE_V1=1 @smol",
        "VLLM_USE_V1=0 @smol",
        "error",
        "VLLM_USE_V1",
    ),
    "lmcache-hybrid": Case(
        NODE, f"@hybrid-9b {LMCACHE}", f"@smol {LMCACHE}", "error", "--kv-transfer-config"
    ),
    "expandable-connector": Case(
        NODE,
        f"{EXPANDABLE} @smol {CONNECTOR}",
        f"{EXPANDABLE} @smol {CONNECTOR} --enable-sleep-mode",
        "error",
        f"{ALLOCATOR} --kv-transfer-config",
    ),
    "expandable-all-reduce": Case(
        PAIR,
        f"{EXPANDABLE} @llama-8b -tp 2",
        f"{EXPANDABLE} @llama-8b -tp 2 --enforce-eager",
        "warning",
        ALLOCATOR,
    ),
    "dbo-backend": Case(
        PAIR,
        "VLLM_ALL2ALL_BACKEND=deepep_low_latency @deepseek -dp 2 --enable-dbo",
        "@deepseek -dp 2 --enable-dbo --all2all-backend deepep_low_latency",
        "error",
        "--enable-dbo VLLM_ALL2ALL_BACKEND",
    ),
    "batch-below-sequences": Case(
        NODE,
        f"@smol {BATCH} 15 --max-num-seqs 16",
        f"@smol {BATCH} 16 --max-num-seqs 16",
        "error",
        f"{BATCH} --max-num-seqs",
    ),
    "batch-below-context": Case(
        NODE,
        f"@smol --no-enable-chunked-prefill --max-model-len 4096 {BATCH} 4095",
        f"@smol --no-enable-chunked-prefill --max-model-len 4096 {BATCH} 4096",
        "error",
        BATCH,
    ),
    "flash-attn-off": Case(
        LLAMA,
        "LLAMA_ARG_CACHE_TYPE_V=q8_0 -m @qwen.gguf -fa off",
        "-m @qwen.gguf -ctk q8_0 -fa off",
        "error",
        "LLAMA_ARG_CACHE_TYPE_V",
    ),
    "flash-attn-unset": Case(
        llama_build(6191),
        "-m @qwen.gguf -ctv q8_0",
        "-m @qwen.gguf -ctv f16",
        "change",
        "--flash-attn --cache-type-v",
    ),
    "projector-width": Case(
        LLAMA,
        "-m @qwen.gguf --mmproj @projector.gguf",
        "-m @gemma.gguf --mmproj @projector.gguf",
        "warning",
        "--mmproj",
    ),
    "mtp-layers": Case(
        LLAMA,
        "-m @qwen.gguf --spec-type draft-mtp",
        "-m @mtp.gguf --spec-type draft-mtp",
        "warning",
        "--spec-type",
    ),
    "mtp-embeddings": Case(
        llama_build(9592),
        "LLAMA_ARG_EMBEDDINGS=1 -m @mtp.gguf --spec-type draft-mtp --pooling last",
        "-m @mtp.gguf --spec-type draft-mtp --pooling last",
        "warning",
        "--spec-type LLAMA_ARG_EMBEDDINGS",
    ),
    "ssl-cert-missing": Case(
        LLAMA,
        f"-m @qwen.gguf {KEY} /k",
        f"-m @qwen.gguf {KEY} /k {CERT} /c",
        "warning",
        f"{KEY} {CERT}",
    ),
    "ssl-key-missing": Case(
        LLAMA,
        f"-m @qwen.gguf {CERT} /c",
        f"-m @qwen.gguf {KEY} /k {CERT} /c",
        "warning",
        f"{CERT} {KEY}",
    ),
}


def split_line(line):
    """Return the variables and the other words of a case's start."""
    words, env = line.split(), {}
    while words[0][0].isupper():
        variable, _, value = words.pop(0).partition("=")
        env[variable] = value
    return env, words
