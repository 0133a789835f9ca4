import json

import pytest

from entrypoint import report
from entrypoint.masking import find_secrets, mask, mask_argv
from support.models import model
from support.planning import plan, run, vllm_pod

HALVES = ("Zq81x", "Wv73k")
SECRET = "".join(HALVES)
MARKED = [
    f"https://{SECRET}@host/m.gguf",
    f"https://{SECRET}:x-oauth-basic@example.com/m",
    f"https://{SECRET}:@example.com/m",
    f"redis://:{SECRET}@cache:6379",
    *(
        f"https://user:{HALVES[0]}{sign}{HALVES[1]}@{host}/m.gguf"
        for sign in ("@", "/", "#", "?", ":", "'", "@x/", "/@")
        for host in ("host", "example.com", "127.0.0.1:8080", "[::1]")
    ),
    f"https://user:1234/{SECRET}@example.com/m",
    f"https://me@example.com:{SECRET}@example.com/m",
    f"https://example.com/?next=https://user:{SECRET}@other/",
    *(
        f"https://host/m?a=1&{name}={SECRET}&b=2"
        for name in ("password", "access_token", "X-Amz-Signature", "sig", "client_secret", "key")
    ),
    *(
        json.dumps({"outer": {name: SECRET}})
        for name in ("token", "secret_key", "apiKey", "X-Api-Key", "aws_secret_access_key")
    ),
    json.dumps({"headers": {"Authorization": f"Bearer {SECRET}"}}),
    json.dumps({"password": f'{HALVES[0]}" {HALVES[1]}'}),
    json.dumps({"api_keys": HALVES}),
    json.dumps({"inner": json.dumps({"token": SECRET})}),
    str({"token": SECRET}),
    f"Authorization: Basic {SECRET}",
    f"--loader-config.auth.token={SECRET}",
    f"--loader-config.headers.Authorization=Bearer {SECRET}",
]
IN_ARGUMENTS = [
    ["--loader-config.secret_key", SECRET],
    ["--loader-config.headers.Authorization", f"Bearer {SECRET}"],
    [f"--port 1 --loader-config.token {SECRET}"],
    ["--header", f"X-Api-Key: {SECRET}"],
    ["--loader-config", f"{{token:{SECRET}}}"],
    ["--headers", json.dumps([["Authorization", f"Bearer {SECRET}"]])],
    [f"HF_TOKEN={SECRET} vllm serve"],
]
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
]


def shows_secret(text):
    return any(half in text for half in HALVES)


@pytest.mark.parametrize("text", MARKED)
def test_a_secret_is_known_by_where_it_stands(text):
    assert not shows_secret(mask(f"could not read {text} today", ()))


@pytest.mark.parametrize("words", [*(["--extra", text] for text in MARKED), *IN_ARGUMENTS])
def test_a_plan_hides_a_secret_and_passes_it_on(words):
    planned = plan(vllm_pod(), model(), *words)
    shown = report.plan_as_text(planned.plan) + json.dumps(report.plan_as_json(planned.plan))
    assert not shows_secret(shown)
    assert all(half in " ".join(planned.argv) for half in HALVES)


@pytest.mark.parametrize("text", READABLE)
def test_what_is_no_secret_stays_readable(text):
    words = ["--tokenizer", "org/name", "--extra", text]
    env = {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "false", "EOS_TOKEN": "<|im_end|>"}
    assert mask_argv(words, find_secrets(words, env)) == words


def test_the_host_and_path_of_a_login_stay_readable():
    url = "https://user:p@s/s@example.com/org/name@revision"
    assert mask(url, find_secrets([url], {})) == "https://***@example.com/org/name@revision"


def test_a_password_in_a_variable_is_blanked_on_its_own():
    secrets = find_secrets([], {"HTTPS_PROXY": f"http://user:{SECRET}@proxy:3128"})
    assert mask(f"rejected {SECRET}", secrets) == "rejected ***"


def test_check_hides_secrets():
    service = {"image": "vllm/vllm-openai:v0.27.1", "command": [MARKED[0], "--extra", MARKED[-4]]}
    result = run("check", "-", "--json", input=json.dumps({"services": {"llm": service}}))
    assert "***" in result.stdout
    assert not shows_secret(result.stdout + result.stderr)


@pytest.mark.parametrize(
    "unit", [" ", "a", "-a.", "\\", '"', "://", "@a", "a.", ":", "?a", "token=", '"token":[', "A"]
)
@pytest.mark.parametrize("start", ["--api-key x", "https://u:p@", '{"token": "', "x"])
def test_long_input_is_worked_through(start, unit):
    """A quadratic pattern would take minutes on each of these."""
    text = f"{start}{unit * (100_000 // len(unit))} end"
    assert mask(f"{SECRET} {text}", find_secrets([text], {"TOKEN": SECRET})).startswith("*** ")
