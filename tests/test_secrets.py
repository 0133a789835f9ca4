"""No command prints a secret, and every output stays valid whatever the secret is."""

import json

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from entrypoint.core import report
from entrypoint.machine.machine_file import dump_machine
from entrypoint.util.masking import find_secrets
from support.checking import as_text, pod, stack
from support.models import model
from support.planning import machine_of, plan, run, vllm_pod
from support.secrets import ARGUMENTS, FORMATS, SECRET, TEXTS, call, shows_secret
from support.trees import program
from support.watching import ended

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
