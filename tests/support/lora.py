"""Plan a vLLM start that serves LoRA adapters."""

from support.models import model
from support.planning import gpu, gpu_node, plan

LORA_NODE = gpu_node(gpu(), version="0.32.0")


def serving_adapters(*adapters, flags="", machine=LORA_NODE, **env):
    named = [f"a{n}={path}" for n, path in enumerate(adapters)]
    return plan(machine, model(), "--enable-lora", *flags.split(), "--lora-modules", *named, **env)
