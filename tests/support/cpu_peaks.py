"""Describe the pod, the flags and the vision model with which CPU peaks were measured."""

from support.models import SMOL
from support.planning import AVX2, plan, vllm_pod

SIGLIP = {"hidden_size": 768, "intermediate_size": 3072, "image_size": 512, "patch_size": 16}
SMOL_VLM = {
    "architectures": ["Idefics3ForConditionalGeneration"],
    "model_type": "idefics3",
    "scale_factor": 4,
    "torch_dtype": "bfloat16",
    "text_config": SMOL | {"vocab_size": 49280},
    "vision_config": SIGLIP,
}
TILING = {"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}}
MEASURED_WITH = (
    "--dtype float32 --max-num-seqs 32 --kv-cache-memory-bytes 0 --num-gpu-blocks-override 65"
)


def on_avx2(memory, *args, pod=None, **env):
    return plan(vllm_pod(memory, flags=AVX2) | (pod or {}), *args, LD_PRELOAD="tcmalloc.so", **env)
