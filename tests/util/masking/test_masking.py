"""The masker leaves ordinary text readable, and works through long input."""

import pytest

from entrypoint.util.masking import find_secrets, mask, mask_argv
from support.secrets import SECRET

READABLE = [
    '{"max_tokens": 12345, "tokenizer": "org/name", "eos_token": "<|im_end|>"}',
    '{"pad_token": "<pad>", "bos_token_id": 128000, "token": null, "cache_key": "prompts"}',
    "org/name@revision",
    "hf://org/name@revision",
    "hf://gpt2@revision",
    "https://example.com/org/name@v1.gguf?download=true&max_tokens=12345",
    "http://mirror:8080/org/name@revision",
    "oci://registry.example.com:5000/model@sha256:abcdef",
    '{"url":"http://host:80","mail":"me@example.com"}',
    "tokenizer.ggml.add_bos_token=bool:false",
    "--max-num-batched-tokens=16384",
    "--ssl-keyfile=/tls/server.key",
    "--api-key-file=/run/keys",
    "the cost per token: 128KiB",
    "vllm/vllm-openai:v0.32.0@sha256:" + "0123456789abcdef" * 4,
    "localhost:5000/vllm@sha256:" + "0123456789abcdef" * 4,
    "org/name@" + "0123456789" * 4,
    "org/name:Q4_K_M@main",
    "https://example.com/m?revision=" + "0a1b2c3d4e" * 4,
    "org/sk-something-short",
    "sk-llama-3-8b-instruct-finetuned-v2",
    "org/task-Llama3Instruct-8x22B",
    "Qwen3VLMoeForConditionalGeneration",
    "hf_hub_download hf_overrides",
    "me@example.com",
    "mailto:me@example.com",
    "git@example.com:org/name.git",
    '{"name": "MAX_TOKENS", "value": "4096"}',
    '[{"name": "HF_TOKEN"}, {"value": "kept", "name": "MODE"}]',
    "unknown key: rope_scaling",
    "Missing key model.layers.10.self_attn.q_proj.weight",
    "argument --api-key: expected at least one argument",
    "docker run -u 1000:1000 -p 80:8000 image",
    "--api-server-count 4",
]


@pytest.mark.parametrize("text", READABLE)
def test_what_is_no_secret_stays_readable(text):
    words = ["--tokenizer", "org/name", "--extra", text]
    env = {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "false", "EOS_TOKEN": "<|im_end|>", "PWD": "/My/x"}
    assert find_secrets(words, env) == set()
    assert mask_argv(words, ()) == words


UNITS = [
    *(" ", "a", "-a.", "\\", '"', "://", "@a", "a.", ":", "?a", "?a=", "A", ",a:", "a:b@", "'"),
    *("token=", '"token":[', "token ", "name:value:", "sk-", "eyJ-", "-----BEGIN ", " -u a"),
    *(" login -p", " --api-key", "Bearer ", "SG.", "MII/", "key:'", "pin a", "auth:{"),
]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("start", ["--api-key x", "https://u:p@", '{"token": "', "x"])
def test_long_input_is_worked_through(start, unit):
    """A quadratic pattern would take minutes on each of these."""
    text = f"{start}{unit * (100_000 // len(unit))} end"
    assert mask(f"{SECRET} {text}", find_secrets([text], {"TOKEN": SECRET})).startswith("*** ")


@pytest.mark.parametrize(
    ("words", "env"),
    [
        (["--api-key", "first-secret,second-secret"], {}),
        ([], {"LLAMA_API_KEY": "first-secret,second-secret"}),
    ],
)
def test_each_key_of_a_comma_separated_list_is_masked_singly(words, env):
    """llama-server splits its keys at commas, so a later line may quote only one of them."""
    secrets = find_secrets(words, env)
    assert mask("got second-secret, not first-secret", secrets) == "got ***, not ***"


@pytest.mark.parametrize(
    "name", ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"]
)
def test_a_header_in_a_variable_is_masked_whatever_its_vendor_calls_it(name):
    headers = "x-honeycomb-team=0123abcd4567,uptrace-dsn=89efabcd0123"
    secrets = find_secrets([], {name: headers})
    assert mask(headers, secrets) == "x-honeycomb-team=***,uptrace-dsn=***"
