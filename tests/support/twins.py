"""List starts that are refused, each with a twin that is one step away and launches."""

import os
import struct
from dataclasses import dataclass, field

from lab.models import sparse_gguf
from support import models
from support.files import LFS_POINTER, edit_config
from support.planning import gpu, gpu_node, llama_pod, plan, vllm_pod

ROOMY = gpu_node(gpu("80Gi", "9.0"))
SCANNED = gpu_node(gpu(), configs=["chatglm"])
PAIR = gpu_node(gpu("80Gi", "9.0"), gpu("80Gi", "9.0"))
SHARD = "model-00002-of-00003.safetensors"
MIG = gpu(uuid="MIG-a", mig=True)
LMCACHE = """--kv-transfer-config {"kv_connector":"LMCacheConnectorV1"}"""
EVENTS = (
    '--kv-events-config {"enable_kv_cache_events":true,"publisher":"zmq","endpoint":"tcp://*:5557"}'
)


@dataclass
class Start:
    machine: dict
    flags: str | list[str] = ""
    model: str | None = "smol"  # a checkpoint's name, or a GGUF's shape
    env: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)  # written into a copy of the model; None deletes

    def planned(self, folder):
        args, env = self.written(folder)
        return plan(self.machine, *args, **env)

    def written(self, folder, write=models.write, shared=models.model):
        """Return the start's arguments and variables, in which DIR is now its model's folder.

        `write` makes a copy of a model, and `shared` returns one that must not be changed.
        """
        name = self.model or "smol"
        if self.files:
            _edit(write(folder, name), self.files)
        else:
            folder = (sparse_gguf if "llama_server" in self.machine else shared)(name)
        words = self.flags.split() if isinstance(self.flags, str) else self.flags
        args = [str(folder)] * bool(self.model) + [
            word.replace("DIR", str(folder)) for word in words
        ]
        env = {name: str(value).replace("DIR", str(folder)) for name, value in self.env.items()}
        return args, env


def _edit(folder, files):
    for name, content in files.items():
        if content is None:
            (folder / name).unlink()
        elif isinstance(content, int):
            os.truncate(folder / name, content)
        elif isinstance(content, dict):
            edit_config(folder, **content)
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode("latin-1"))


def flags(refused, launched, machine=ROOMY, **same):
    return Start(machine, refused, **same), Start(machine, launched, **same)


def machines(refused, launched, flags="", **same):
    return Start(refused, flags, **same), Start(launched, flags, **same)


def variable(name, refused, launched, machine=ROOMY, **same):
    return tuple(Start(machine, env={name: value}, **same) for value in (refused, launched))


def unread(content, name=SHARD):
    """The same fault, in a file that this start reads and in one that it does not."""
    return Start(ROOMY, files={name: content}), Start(ROOMY, files={"old.bin": content})


def waived(files, flags):
    return Start(ROOMY, files=files), Start(ROOMY, flags, files=files)


def texts(name, refused, launched, flags="", **same):
    return tuple(Start(ROOMY, flags, files={name: text}, **same) for text in (refused, launched))


def model_file(refused, launched):
    return texts("m.yaml", refused, launched, env={"PREFLIGHT_CONFIG": "DIR/m.yaml"})


def config(refused, launched):
    return texts("v.yaml", refused, launched, "--config DIR/v.yaml")


def cuda(size, **install):
    return llama_pod(
        "64Gi", gpus=[gpu(size)] if size else [], llama_server={"device": "cuda", **install}
    )


def flashinfer(cubin):
    return gpu_node(gpu(), flashinfer={"version": "0.6.16", "cubin_version": cubin})


OWN_CLASSES = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
OWN_CODE = {"config.json": {"model_type": "own", "auto_map": OWN_CLASSES}}
OWN_MODULE = """
from transformers import LlamaConfig, LlamaModel
class Config(LlamaConfig): model_type = "own"
class Model(LlamaModel): config_class = Config
"""
HUGE_HEADER = struct.pack("<Q", 2**40).decode("latin-1") + "{" + " " * 64
NO_WEIGHTS = dict.fromkeys([SHARD.replace("2-of", f"{n}-of") for n in (1, 2, 3)])
SMALL, LARGE = {"model": "llama-3.2-1b"}, {"model": "llama-8b"}
TWINS = [
    ("mode.strict", flags("--host 127.0.0.1", "--host 0.0.0.0", env={"PREFLIGHT_MODE": "strict"})),
    ("args.variable", flags("--max-model-len $(N)", "--served-model-name $(N)")),
    ("args.removed", config("swap-space: 4", "cpu-offload-gb: 0")),
    (
        "args.removed",
        tuple(
            Start(gpu_node(gpu(), version=v), "s3://a/b --rope-theta 5e5", None)
            for v in ("0.11.1", "0.11.0")
        ),
    ),
    ("args.stray", flags("--enforce-eager word", "--new-flag word other")),
    ("args.invalid", flags("--dtype int3", "--dtype float")),
    ("args.invalid", flags("--port", "--hf-token")),
    ("args.invalid", flags("--port 65536", "--port 65535")),
    ("args.invalid", flags("--max-num-seqs 0", "--max-num-seqs 1")),
    ("args.invalid", flags("--max-num-seqs many", "--kv-cache-memory-bytes None")),
    ("args.invalid", flags("--max-model-len -2", "--max-model-len -1")),
    ("args.invalid", flags("--gpu-memory-utilization 1.01", "--gpu-memory-utilization 1")),
    ("args.invalid", flags("--hf-overrides {a:1}", '--hf-overrides {"a":1}')),
    ("args.invalid", config("max-num-seqs: 1Ki", "max-num-seqs: 1024")),
    ("args.invalid", config("dtype: fp32", "dtype: float32")),
    ("args.invalid", flags("-c many", "-c 512x", llama_pod(), **SMALL)),
    (
        "args.conflict",
        flags(
            "--max-num-batched-tokens 15 --max-num-seqs 16",
            "--max-num-batched-tokens 16 --max-num-seqs 16",
        ),
    ),
    (
        "args.conflict",
        flags(
            "--no-enable-chunked-prefill --max-num-batched-tokens 8191",
            "--no-enable-chunked-prefill --max-num-batched-tokens 8192",
        ),
    ),
    ("args.conflict", flags("-fa off -ctv q8_0", "-fa off -ctk q8_0", llama_pod(), **SMALL)),
    ("args.config-file", config("max-model-len:", "chat-template:")),
    ("args.config-file", config("enforce-eager: 'yes'", "enforce-eager: yes")),
    ("args.config-file", config("a: [", "seed: 1")),
    ("args.config-file", config("- seed", "seed: 1")),
    (
        "args.config-file",
        flags(
            "--config DIR/v.txt",
            "--config DIR/v.yml",
            files={"v.txt": "seed: 1", "v.yml": "seed: 1"},
        ),
    ),
    ("env.number", variable("VLLM_CONFIGURE_LOGGING", "loud", "true")),
    ("env.number", variable("VLLM_CPU_KVCACHE_SPACE", "lots", "0.5", vllm_pod())),
    ("listen.shared", flags(f"--port 5557 {EVENTS}", f"--port 5558 {EVENTS}")),
    ("config.invalid", model_file("usecase: chat", "usecase: generate")),
    (
        "config.invalid",
        model_file(
            "vllm_engine_kwargs: {enforce_eager: 2}", "vllm_engine_kwargs: {enforce_eager: 1}"
        ),
    ),
    (
        "config.conflict",
        model_file(
            "{num_gpus: 1, vllm_engine_kwargs: {tensor_parallel_size: 3}}",
            "{num_gpus: 1, vllm_engine_kwargs: {tensor_parallel_size: 1}}",
        ),
    ),
    ("model.missing", flags("DIR/absent", "s3://bucket/absent", model=None)),
    ("model.missing", flags("--seed 1", "--new-switch gpt2", model=None)),
    ("model.empty", unread("")),
    ("model.lfs-pointer", unread(LFS_POINTER)),
    ("model.error-page", unread("<html>Sign in</html>")),
    ("model.corrupt", unread("not a header at all")),
    ("model.limit", unread(HUGE_HEADER)),
    ("model.truncated", waived({SHARD: 1_000_000}, "--load-format dummy")),
    ("model.truncated", waived({"tokenizer.json": '{"a": '}, "--skip-tokenizer-init")),
    ("model.shard-missing", waived({SHARD: None}, "--load-format dummy")),
    ("model.tensors", waived({"config.json": {"num_hidden_layers": 31}}, "--load-format dummy")),
    ("model.tensors", texts("config.json", {"vocab_size": 49153}, {"vocab_size": 49152})),
    ("model.no-weights", waived(NO_WEIGHTS, "--load-format dummy")),
    ("model.no-config", waived({"config.json": None}, "--hf-config-path org/name")),
    ("model.no-tokenizer", waived({"tokenizer.json": None}, "--tokenizer org/name")),
    ("model.config-invalid", texts("config.json", {"hidden_size": "576"}, {"hidden_size": 576})),
    ("model.config-invalid", waived({"tokenizer_config.json": "{,}"}, "--tokenizer org/name")),
    (
        "model.remote-code",
        (
            Start(SCANNED, "--trust-remote-code", files=OWN_CODE),
            Start(SCANNED, "--trust-remote-code", files=OWN_CODE | {"own.py": OWN_MODULE}),
        ),
    ),
    (
        "model.format",
        tuple(
            Start(gpu_node(gpu(), version=v), "org/name:Q8_0", None) for v in ("0.24.0", "0.23.0")
        ),
    ),
    ("context.minimum", variable("PREFLIGHT_MIN_CONTEXT", 8193, 8192)),
    ("context.beyond-model", flags("--max-model-len 8193", "--max-model-len 8192")),
    (
        "context.beyond-model",
        variable("VLLM_ALLOW_LONG_MAX_MODEL_LEN", 0, 1, flags="--max-model-len 9000"),
    ),
    ("memory.weights", machines(gpu_node(gpu("15Gi")), gpu_node(gpu("17Gi")), **LARGE)),
    (
        "memory.kv-cache",
        flags("--max-model-len 49152", "--max-model-len 40960", gpu_node(gpu()), **LARGE),
    ),
    (
        "memory.kv-cache",
        flags("--kv-cache-memory-bytes 8G", "--kv-cache-memory-bytes 7G", gpu_node(gpu()), **LARGE),
    ),
    # SmolLM2's 8,192 tokens take 180 MiB, and vLLM holds a block back.
    (
        "memory.kv-cache",
        flags(
            "--max-model-len 8192 --kv-cache-memory-bytes 180M",
            "--max-model-len 8192 --kv-cache-memory-bytes 183M",
            vllm_pod(),
        ),
    ),
    ("memory.kv-cache", flags("-c 65536", "-c 49152", llama_pod("2Gi"), **SMALL)),
    ("memory.too-small", machines(vllm_pod("1Gi"), vllm_pod("1280Mi"))),
    (
        "memory.too-small",
        tuple(
            Start(vllm_pod() | {"memory": {"limit": "1Gi", "swap": swap}}) for swap in (0, "1Gi")
        ),
    ),
    (
        "memory.too-small",
        tuple(Start(vllm_pod() | {"memory": {key: "1Gi"}}) for key in ("limit", "high")),
    ),
    (
        "memory.fraction",
        flags(
            "--gpu-memory-utilization 0.51",
            "--gpu-memory-utilization 0.5",
            gpu_node(gpu("80Gi", free="40Gi")),
        ),
    ),
    (
        "memory.fraction",
        flags("--gpu-memory-utilization 0.9", "--gpu-memory-utilization 0.8", vllm_pod()),
    ),
    ("memory.gpu", machines(cuda("4Gi"), cuda("6Gi"), "-ngl 99 -c 512", model="llama-3.1-8b")),
    (
        "memory.gpu",
        flags("-ngl 99 -c 512", "-ngl 99 -c 512 -ot ffn=CPU", cuda("4Gi"), model="llama-3.1-8b"),
    ),
    ("memory.host", flags("--kv-offloading-size 65", "--kv-offloading-size 64")),
    ("memory.host", variable("LMCACHE_MAX_LOCAL_CPU_SIZE", 65, 64, flags=LMCACHE)),
    (
        "shm.small",
        machines(
            *(gpu_node(gpu(), gpu(), shm=size) for size in ("239Mi", "240Mi")), "-tp 2", **LARGE
        ),
    ),
    (
        "shm.small",
        flags(
            "--kv-offloading-size 9", "--kv-offloading-size 8", gpu_node(gpu(), version="0.32.0")
        ),
    ),
    ("gpu.none", machines(gpu_node(), gpu_node() | {"gpus": "unknown"})),
    ("gpu.none", variable("CUDA_VISIBLE_DEVICES", 1, 0)),
    ("gpu.none", flags("-ngl 1", "-ngl 0", cuda(None), **SMALL)),
    ("gpu.too-few", machines(ROOMY, PAIR, "-tp 2", **LARGE)),
    (
        "gpu.too-few",
        flags("-tp 2", "-tp 1", gpu_node(MIG, MIG, driver="560.35", cuda="12.6"), **LARGE),
    ),
    ("gpu.kernels", machines(*(gpu_node(gpu(), kernels=[sm]) for sm in ("sm_90", "sm_86")))),
    ("gpu.driver", machines(*(gpu_node(gpu(), driver=driver) for driver in ("575.57", "580.65")))),
    (
        "gpu.uuid",
        machines(
            *(gpu_node(MIG, gpu(uuid="MIG-b", mig=True), version=v) for v in ("0.23.0", "0.24.0")),
            env={"CUDA_VISIBLE_DEVICES": "MIG-a"},
        ),
    ),
    (
        "gpu.quantization",
        machines(*(gpu_node(gpu(capability=c)) for c in ("7.0", "7.5")), model="qwen-awq"),
    ),
    (
        "flashinfer.versions",
        machines(flashinfer("0.6.13"), flashinfer("0.6.16"), "--attention-backend FLASHINFER"),
    ),
    ("lora.rank", flags("--enable-lora --max-lora-rank 24", "--enable-lora --max-lora-rank 32")),
    ("parallel.invalid", flags("-tp 2", "-pp 2", PAIR)),
]
