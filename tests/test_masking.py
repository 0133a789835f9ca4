"""No command prints a secret, and every output stays valid and readable whatever the secret is."""

import json
import time

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from entrypoint.core import report
from entrypoint.machine.machine_file import dump_machine
from entrypoint.util.masking import find_secrets, mask, mask_argv
from support.checking import as_text, pod, stack
from support.models import model
from support.planning import machine_of, plan, run, vllm_pod
from support.secrets import ARGUMENTS, FORMATS, SECRET, TEXTS, call, shows_secret
from support.trees import program
from support.watching import ended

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
OFFLINE = {"HF_HUB_OFFLINE": "1"}
FIXED = ("code", "level", "verdict", "engine", "mode", "kind", "as_asked", "ruleId", "version")
OUR_WORDS = [
    *("memory", "launch", "refuse", "error", "findings", "schema", "kubernetes", "cache", "1"),
    *("0.32.0", "avx512_bf16", "args.removed", "crash", "4294967296", "preflight", "null"),
]
WORDS = [*(["--extra", text] for text in TEXTS), *ARGUMENTS]


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    path = tmp_path_factory.mktemp("masking") / "machine.json"
    path.write_text(json.dumps(vllm_pod()))
    return path


@pytest.mark.parametrize("words", WORDS, ids=str)
def test_no_plan_or_check_shows_a_secret_and_the_engine_gets_it(words, machine, tmp_path):
    planned = plan(vllm_pod(), model(), *words)
    assert words[-1].split()[-1].strip("'") in " ".join(planned.argv)
    manifest = tmp_path / "pod.yaml"
    quoting = ["--dtype", words[1]] if words[0] == "--extra" else []  # its refusal quotes it
    manifest.write_text(as_text(pod(args=["org/m", *words, *quoting])))
    shown = [
        call("plan", "--machine", machine, model(), *words).text,
        call("plan", "--json", "--machine", machine, model(), *words).text,
        *(call("check", manifest, "--format", form).text for form in FORMATS),
    ]
    assert all("***" in text for text in (*shown[:2], shown[3]))
    assert [text for text in shown if shows_secret(text)] == []


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_refusal_shows_a_secret(text, log_format, tmp_path, monkeypatch):
    """The refusal of a value quotes it."""
    program(tmp_path / "llama-server", "#!/bin/sh\n")
    log = tmp_path / "termination-log"
    log.touch()
    monkeypatch.setattr(report, "TERMINATION_LOG", str(log))
    env = {"PATH": str(tmp_path), "PREFLIGHT_LOG_FORMAT": log_format}
    result = call("llama-server", env=env | {"LLAMA_ARG_MODEL": f"/absent/ {text}"})
    assert (result.status, "***" in result.err, "***" in log.read_text()) == (78, True, True)
    assert not shows_secret(result.text + log.read_text())


@pytest.mark.parametrize("text", [*TEXTS, *map(" ".join, ARGUMENTS)])
@pytest.mark.parametrize(
    "line", ["OSError: could not read {} today", "vllm: error: unrecognized arguments: {}"]
)
def test_no_diagnosis_shows_a_secret(text, line, tmp_path):
    (tmp_path / "log").write_text(line.format(text.replace("\n", "\\n")))
    for options in ([], ["--json"]):
        shown = call("diagnose", *options, tmp_path / "log").text
        assert ("***" in shown, shows_secret(shown)) == (True, False), shown


@pytest.mark.parametrize("text", TEXTS[::10])
def test_neither_fit_nor_the_watcher_shows_a_secret(text, tmp_path):
    fit = ("fit", model(), "--gpu", "L4")
    shown = [call(*fit, *options, "--", "--extra", text).text for options in ([], ["--json"])]
    (tmp_path / "line").write_text(f"OSError: could not read {text!r}\n")
    err = ended(tmp_path, "cat line >&2; exit 1")[2].decode()
    for each in (*shown, err[err.rindex("[preflight]") :]):
        assert ("***" in each, shows_secret(each)) == (True, False), each


@pytest.mark.parametrize("text", READABLE)
def test_what_is_no_secret_stays_readable(text):
    words = ["--tokenizer", "org/name", "--extra", text]
    env = {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "false", "EOS_TOKEN": "<|im_end|>", "PWD": "/My/x"}
    assert find_secrets(words, env) == set()
    assert mask_argv(words, ()) == words


def test_the_host_and_path_of_a_login_stay_readable():
    url = "https://user:p@s/s@example.com/org/name@revision"
    assert mask(url, find_secrets([url], {})) == "https://***@example.com/org/name@revision"


def test_a_password_in_a_variable_is_blanked_on_its_own():
    secrets = find_secrets([], {"HTTPS_PROXY": f"http://user:{SECRET}@proxy:3128"})
    assert mask(f"rejected {SECRET}", secrets) == "rejected ***"


def test_a_secret_that_a_reader_cut_short_is_still_masked():
    secret = SECRET * 8
    assert mask(f"not {secret[:60]} but", [secret]) == "not *** but"


def test_a_key_that_is_a_word_spares_longer_words():
    text = "llama-server and llama.cpp refuse the key llama"
    assert mask(text, ["llama"]) == "llama-server and llama.cpp refuse the key ***"


def test_an_unexpanded_reference_is_named(machine):
    shown = call("plan", "--machine", machine, model(), "--api-key", "$(MY_KEY)").err
    assert "define MY_KEY" in shown


def test_a_snapshot_masks_a_path_and_replays(tmp_path):
    program(tmp_path / "llama-server", "#!/bin/sh\n")
    program(tmp_path / "vllm", "#!/bin/sh\n")  # the folders under HOME are probed for vLLM
    env = {"PATH": str(tmp_path), "HOME": f"/home/{SECRET}", "HF_TOKEN": SECRET}
    saved = run("snapshot", env=env | {"LLAMA_API_KEY": "llama"}).stdout
    assert "llama_server" in yaml.safe_load(saved)
    assert ("/home/***" in saved, shows_secret(saved)) == (True, False)
    (tmp_path / "machine.yaml").write_text(saved)
    replayed = call(
        "plan", "--json", "--machine", tmp_path / "machine.yaml", "-hf", "org/m", env=OFFLINE
    )
    assert json.loads(replayed.out)["engine"] == "llama-server"


def keys_and_codes(value):
    """Return a document without its free text."""
    if isinstance(value, list):
        return list(map(keys_and_codes, value))
    if not isinstance(value, dict):
        return "" if isinstance(value, str) else value
    return {
        key: item if key in FIXED else keys_and_codes(item)
        for key, item in value.items()
        if key not in ("timestamp", "edits")  # an edit is left out if it would hold the secret
    }


@given(st.sampled_from(OUR_WORDS) | st.text("ab1'\"\\*:#{}[], \n%", min_size=1, max_size=9))
@example("llama")
@settings(max_examples=40)
def test_every_output_keeps_its_form_whatever_the_secret_is(machine, secret):
    (log := machine.with_name("log")).write_text("torch.OutOfMemoryError: CUDA out of memory")
    manifest = machine.with_name("compose.yaml")
    manifest.write_text(as_text(stack(a={"command": "org/m --swap-space 4 -tp 2", "gpus": "all"})))

    def documents(env):
        env |= {"PREFLIGHT_LOG_FORMAT": "json"}
        planned = call("plan", "--json", "--machine", machine, model(), env=env)
        texts = [
            planned.out,
            *planned.err.splitlines(),
            call("diagnose", "--json", log, env=env).out,
            *(call("check", manifest, "--format", form, env=env).out for form in ("json", "sarif")),
        ]
        return keys_and_codes(list(map(json.loads, texts)))

    assert documents({"MY_API_KEY": secret}) == documents({})
    described = machine_of(vllm_pod(identity={"home": "/home/llama/.cache"}))
    assert machine_of(dump_machine(described, find_secrets([], {"KEY": secret}))) == described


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


@pytest.mark.parametrize("head", ["", "a" * 60])
def test_many_secrets_are_worked_through(head):
    """To try each secret on each word would take minutes."""
    words = [f"token={head}{number}x{number}" for number in range(100, 20_000)]
    began = time.process_time()
    assert set(mask_argv(words, find_secrets(words, {}))) == {"token=***"}
    assert time.process_time() - began < 30
