"""Test that faulty arguments are refused, and that near misses and fixes launch."""

import pytest

from support.cards import H100
from support.planning import SERIOUS, followed, gpu_node
from support.vllm_arguments import EXPANDABLE, LISTS, NIXL_FLAGS, plan_here

TOOLS = "--enable-auto-tool-choice --tool-call-parser"
FAULTS = [
    ("args.path", "--chat-template DIR/absent", "--chat-template DIR/chat.jinja"),
    ("args.path", "--chat-template chatml.jinja", "--chat-template template_chatml.jinja"),
    ("args.path", "--chat-template messages", "--chat-template {{messages}}"),
    ("args.path", "--chat-template DIR/adapter", "--chat-template None"),
    ("args.path", "--chat-template DIR/dangling", "--chat-template DIR/dangling --headless"),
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


@pytest.mark.parametrize(("code", "faulty", "near_miss"), FAULTS)
def test_a_fault_is_refused_and_its_near_miss_launches(code, faulty, near_miss, files):
    assert plan_here(faulty, files).refusal(code)
    assert not plan_here(near_miss, files).refused


@pytest.mark.parametrize(
    ("code", "flags", "env"),
    [
        ("args.path", "--chat-template DIR/chat.jinja2", {}),
        ("args.path", "--enable-lora --lora-modules a=DIR/adapters", {}),
        ("args.path", "--enable-lora --lora-modules a=DIR/adapter b=DIR/adapters", {}),
        ("args.no-such-name", f"{TOOLS} hermez", {}),
        ("args.no-such-name", "--reasoning-parser Qwen3", {}),
        ("args.conflict", "--enable-auto-tool-choice", {}),
        ("args.conflict", "--enable-log-outputs", {}),
        ("args.conflict", "--lora-modules a=DIR/adapter", {}),
        ("args.conflict", NIXL_FLAGS, EXPANDABLE),
        ("args.conflict", "--tensor-parallel-size 3", EXPANDABLE),
    ],
)
def test_following_the_fix_leaves_no_finding(code, flags, env, files):
    machine, words = gpu_node(H100, H100, H100, **LISTS), flags.replace("DIR", str(files)).split()
    words, env = followed(plan_here(flags, files, machine, **env), code, words, env)
    assert plan_here(" ".join(words), files, machine, **env).codes(*SERIOUS) == []
