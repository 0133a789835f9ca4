"""Write checkpoints with vLLM's own tensors, and compare their weights with what it loaded."""

from entrypoint.engines.vllm.gpu.memory import weights_on_one_gpu
from entrypoint.util.units import GIB
from lab import oracle
from lab.oracle.compare import draft_of, ratios, read

MIXTURES = (
    "deepseek_v3",
    "glm4_moe",
    "gpt_oss",
    "granitemoehybrid",
    "jamba",
    "kimi_k2",
    "llama4_text",
    "mimo_v2_flash",
    "minimax_m2",
    "mixtral",
    "nemotron_h_super",
    "qwen3_next",
    "step3p5",
)


def gib(folder, flags=""):
    return weights_on_one_gpu(draft_of(flags), read(folder)) / GIB


def worst_error_and_highest_floor(model, name):
    found = list(ratios(model, oracle.recorded()[name]))
    return max(abs(each.weights - 1) for each in found), max(each.least_weights for each in found)


def published(name, folder):
    return oracle.cases()[name].write(folder / name, oracle.recorded()[name].tensors())
