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
TOOLS = "--enable-auto-tool-choice --tool-call-parser"
# A row has a code, flags that are refused with it, and a near miss that launches.
FAULTS = [
    ("args.path", "--chat-template DIR/absent", "--chat-template DIR/chat.jinja"),
    ("args.path", "--chat-template chatml.jinja", "--chat-template template_chatml.jinja"),
    ("args.path", "--chat-template messages", "--chat-template {{messages}}"),
    ("args.path", "--chat-template DIR/adapter", "--chat-template None"),
    ("args.path", "--chat-template DIR/dangling", "--chat-template DIR/chat.jinja"),
    ("args.path", "--headless --chat-template DIR/no", "--headless --ssl-certfile DIR/no"),
    (
        "args.path",
        "--enable-lora --lora-modules a=DIR/tls.pem",
        "--enable-lora --lora-modules a=DIR/adapter",
    ),
    ("args.path", "--ssl-certfile DIR/adapter", "--ssl-certfile DIR/tls.pem"),
    ("args.path", "--ssl-certfile DIR/tls.pem --ssl-ca-certs DIR", "--ssl-ca-certs DIR"),
    ("args.path", "--tokenizer DIR/no", "--tokenizer DIR/no --skip-tokenizer-init"),
    ("args.path", "--speculative-config.model DIR/no", "--speculative-config.model org/no"),
    (
        "args.path",
        f"{TOOLS} mine --tool-parser-plugin DIR/no",
        f"{TOOLS} hermes --tool-parser-plugin DIR/no",
    ),
    ("args.invalid", "--limit-mm-per-prompt image:4", "--limit-mm-per-prompt.image 4"),
    ("args.invalid", "--allowed-origins *", """--allowed-origins ["*"]"""),
    ("args.invalid", "--max-lora-rank big", "--max-lora-rank 16"),
    ("args.invalid", "--served-model-name --host 0.0.0.0", "--hf-token --host 0.0.0.0"),
    ("args.conflict", "--enable-auto-tool-choice", "--no-enable-auto-tool-choice"),
    ("args.conflict", "--enable-log-outputs", "--enable-log-outputs --enable-log-requests"),
    ("args.conflict", "--lora-modules a=org/a", "--lora-modules a=org/a --enable-lora"),
    (
        "args.conflict",
        "--enable-per-request-metrics --disable-log-stats",
        "--enable-per-request-metrics",
    ),
    ("args.no-such-name", f"{TOOLS} hermez", f"{TOOLS} hermes"),
    ("args.no-such-name", f"{TOOLS} mine", f"{TOOLS} mine --tool-parser-plugin DIR/plugin.py"),
    ("args.no-such-name", f"{TOOLS} mine", "--tool-call-parser mine"),
    ("args.no-such-name", "--reasoning-parser deepseek-r1", "--reasoning-parser deepseek_r1"),
    ("args.no-such-name", "--quantization int4", "--quantization None"),
]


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
