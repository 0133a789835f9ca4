"""Plan vLLM starts whose arguments are under test."""

from support.cards import H100
from support.models import model
from support.planning import described_here, gpu, gpu_node, plan

ROOMY = gpu_node(gpu("80Gi"), version="0.32.0")
LISTS = {
    "model_types": ["llama", "qwen3_5"],
    "architectures": ["LlamaForCausalLM"],
    "tool_parsers": ["hermes", "llama3_json"],
    "reasoning_parsers": ["deepseek_r1", "qwen3"],
    "quantizations": ["awq", "fp8"],
    "chat_templates": ["template_chatml.jinja"],
}
NODE_WITH_LISTS = gpu_node(H100, **LISTS)
NIXL_FLAGS = """--kv-transfer-config {"kv_connector":"NixlConnector"}"""
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


def planned_flags(flags, version="0.32.0", **env):
    """Return the planned flags, on a machine so large that the launcher needs to add none."""
    words = flags.split() if isinstance(flags, str) else flags
    planned = plan(gpu_node(gpu("80Gi"), version=version), model(), *words, **env)
    assert not planned.refused, planned.findings
    return list(planned.argv[3:])


def as_asked(machine, *args, **env):
    planned = plan(machine, *args, **env)
    assert not planned.refused, planned.findings
    assert planned.argv[2:] == tuple(map(str, args))
    assert planned.env_after(env).items() >= env.items()
    return planned


def plan_here(flags, files, machine=NODE_WITH_LISTS, **env):
    words = flags.replace("DIR", str(files)).split()
    return plan(machine, model(), *words, source=described_here, **env)
