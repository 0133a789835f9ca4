"""What we foresee of vLLM, it really does; and its source lists what its record lists."""

import shutil

import pytest
import yaml

from lab.home import locked
from lab.models import CHAT, checkpoint
from lab.vllm import CURRENT, OLD, vllm_env
from support.files import edit_config
from support.planning import plan_json, run
from support.starts import failure_of

pytestmark = pytest.mark.slow

SMALL = ["--max-model-len", "256", "--enforce-eager", "--kv-cache-memory-bytes", "100M"]
QUICK = {"VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_CPU_OMP_THREADS_BIND": "nobind"}


@pytest.mark.parametrize(
    "version",
    [
        pytest.param(CURRENT, marks=pytest.mark.vllm),
        pytest.param(OLD, marks=pytest.mark.vllm_old),
    ],
)
def test_a_scan_finds_every_name_that_the_engine_itself_lists(version, tmp_path):
    env = vllm_env(version, PREFLIGHT_RECORDS=str(tmp_path))
    scanned = yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]
    assert run("prepare", env=env, timeout=600).returncode == 0
    recorded = yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]
    assert "parser" in recorded.keys() - scanned.keys()
    for names in ("tool_parsers", "reasoning_parsers", "model_types"):
        assert set(recorded[names]) - set(scanned[names]) == set()
    assert recorded["general_plugins"] == []


def refusals(*args):
    findings = plan_json(*args, *SMALL, env=vllm_env(**QUICK))["findings"]
    return [finding["code"] for finding in findings if finding["level"] == "error"]


@pytest.fixture(scope="module")
def bare_failure():
    with locked("engine"):
        yield lambda *args: failure_of(["vllm", "serve", *args, *SMALL], vllm_env(**QUICK))


@pytest.mark.vllm
@pytest.mark.parametrize(
    ("code", "flags", "config", "logged"),
    [
        ("model.too-new", "", {"model_type": "next9"}, "does not recognize this architecture"),
        (
            "model.remote-code",
            "",
            {"model_type": "next9", "auto_map": {"AutoConfig": "own.Config"}},
            "trust_remote_code",
        ),
        ("args.path", "--chat-template /absent", {}, "appears path-like"),
        ("args.path", "--tokenizer /absent/a", {}, "/absent/a"),
        ("args.conflict", "--lora-modules a=org/name", {}, "LoRA is not enabled"),
        ("args.invalid", "--limit-mm-per-prompt image:4", {}, "cannot be converted"),
        ("args.conflict", "--enable-auto-tool-choice", {}, "requires --tool-call-parser"),
        (
            "args.no-such-name",
            "--enable-auto-tool-choice --tool-call-parser hermez",
            {},
            "invalid tool call parser",
        ),
    ],
)
def test_what_we_refuse_fails(code, flags, config, logged, tmp_path, bare_failure):
    model = shutil.copytree(checkpoint(CHAT), tmp_path / "model")
    edit_config(model, **config)
    assert refusals(model, *flags.split()) == [code]
    assert logged in bare_failure(model, *flags.split())


@pytest.mark.vllm
def test_the_near_misses_serve_together(bare_failure):
    flags = (
        "--chat-template template_chatml.jinja --ssl-ca-certs /absent --tool-call-parser hermez"
        " --tool-parser-plugin /absent.py --limit-mm-per-prompt.image 4"
    )
    assert refusals(checkpoint(CHAT), *flags.split()) == []
    assert bare_failure(checkpoint(CHAT), *flags.split()) is None
