"""What llama.cpp has changed since build 9222."""

import os
import subprocess

import pytest

from entrypoint.engines.llama.install.facts import known_flags
from entrypoint.engines.llama.install.probe import parse_help, parse_version
from entrypoint.model.facts import Unsized
from entrypoint.model.hub import choose_gguf
from entrypoint.model.search import parse_hub_id
from entrypoint.rules import model_location
from lab.llama import CURRENT, OLDEST, PREVIOUS, llama_prefix
from lab.models import sparse_gguf
from lab.server import LAUNCHER, SYSTEM_PATH
from support.llama import sized
from support.planning import llama_pod, plan, plan_json, run


@pytest.mark.parametrize(
    ("line", "build"),
    [
        ("version: 0.7.0 (build 11669, commit Debian)", 11669),
        ("load_backend: loaded\nversion: 9439 (47f6423ed)\nbuilt with GNU 16.1.1", 9439),
        ("version: 1 (3c585b3)", None),
        ("", None),
    ],
)
def test_the_version_line(line, build):
    assert parse_version(line) == build


@pytest.mark.parametrize("build", [CURRENT, PREVIOUS, OLDEST])
def test_each_recorded_table_is_that_builds_help(build, request):
    if build == CURRENT:
        request.getfixturevalue("current_llama")
    usage = subprocess.check_output([llama_prefix(build) / "bin/llama-server", "--help"], text=True)
    assert parse_help(usage) == known_flags(build)


def test_a_log_line_inside_the_help_is_passed_over():
    line = "0.00.001.966 I using config file: /etc/llama.cpp/config.ini\n"
    assert parse_help(f"-c,    --ctx-{line}size N     size (default: 0)") == (
        "-c --ctx-size | N |  | 0",
    )


@pytest.mark.parametrize(("version", "port"), [(None, 9931), (9222, 8080), (6191, 8080)])
def test_the_default_port_is_the_builds_own(version, port):
    assert sized("gemma2", "8Gi", version=version).port == port


@pytest.mark.parametrize(
    ("version", "given", "planned"),
    [
        (11669, "--no-mmap", "--load-mode none"),
        (11669, "--mlock --jinja", "--jinja --load-mode mmap+mlock"),
        (11669, "--mlock --no_mmap", "--load-mode mlock"),
        (11669, "-dio", "--load-mode dio"),
        (11669, "--no-mmap -lm dio", "-lm dio"),
        (9222, "--load-mode none", "--no-mmap"),
        (9222, "--no-mmap --mlock", "--no-mmap --mlock"),
        (6191, "-lm mlock", "--no-mmap --mlock"),
    ],
)
def test_load_mode_and_the_switches_stand_in_for_each_other(version, given, planned):
    argv = sized("gemma2", "64Gi", "-t", 2, "-c", 512, *given.split(), version=version).argv
    assert " ".join(argv[7:]) == planned


def stand_in(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{SYSTEM_PATH}", "PREFLIGHT_MEMORY": "2Gi"}


def test_llama_serve_is_a_start(tmp_path):
    real = llama_prefix() / "bin/llama-server"
    env = stand_in(tmp_path, "llama", f'[ "$1" = serve ] && shift && exec {real} "$@"')
    planned = plan_json("llama", "serve", "-m", sparse_gguf("qwen3-0.6b"), env=env)
    assert planned["argv"][:3] == ["llama", "serve", "-m"]
    assert {"--ctx-size", "--cache-ram"} <= set(planned["argv"])


def test_the_images_link_passes_llamas_other_commands_on(tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/llama").symlink_to(LAUNCHER)
    path = stand_in(tmp_path, "llama", 'echo "real $*"')["PATH"]
    done = run("cli", "-p", "hi", env={"PATH": f"{tmp_path}/links:{path}"}, launcher="llama")
    assert (done.stdout, done.stderr) == ("real cli -p hi\n", "")


@pytest.mark.parametrize("shape", ["qwen3-0.6b", "gemma-3-4b", "llama-3.1-8b"])
def test_after_a_failed_probe_only_flags_of_every_build_are_added(shape, tmp_path):
    env = stand_in(tmp_path, "llama-server", "exit 1")
    planned = plan_json("-m", sparse_gguf(shape), env=env)
    added = {word for word in planned["argv"][3:] if word.startswith("--")}
    assert "--ctx-size" in added
    for build in (CURRENT, PREVIOUS, OLDEST):
        assert added <= set(" ".join(known_flags(build)).split())


@pytest.mark.parametrize(
    ("quant", "names", "chosen"),
    [
        ("", "dflash-m-Q4_K_M eagle3-m-Q4_K_M dspark-m-Q4_K_M mtp-m-Q4_K_M z-Q4_K_M", "z-Q4_K_M"),
        ("", "m-BF16 m-Q8_0 MTP/mtp-m-Q4_K_M", "m-Q8_0"),
        ("", "mmproj-Q8_0 m-F16 m-BF16", "m-BF16"),
        (":q8_0", "m-Q4_K_M mtp-m-Q8_0 z-Q8_0", "z-Q8_0"),
        (":Q4_K", "m-Q4_K_M z-Q4_K", "z-Q4_K"),
        (":Q4_K_XL", "m-UD-Q4_K_XL", "m-UD-Q4_K_XL"),
    ],
)
def test_the_file_of_a_repository_is_the_one_that_the_engine_takes(quant, names, chosen):
    files = [f"{name}.gguf" for name in names.split()]
    assert choose_gguf(parse_hub_id(f"org/m-GGUF{quant}"), files) == f"{chosen}.gguf"


def test_a_quant_that_the_repository_lacks_is_not_replaced():
    with pytest.raises(Unsized):
        choose_gguf(parse_hub_id("org/m-GGUF:Q5_K_M"), ["m-Q4_K_M.gguf"])


@pytest.mark.parametrize(("names", "routes"), [("", True), ("a", False), ("ab", True)])
def test_a_routers_cache_may_be_the_usual_folder(tmp_path, monkeypatch, names, routes):
    monkeypatch.setattr(model_location, "DEFAULT_MODEL_FOLDERS", (str(tmp_path),))
    for name in names:
        (tmp_path / f"{name}.gguf").symlink_to(sparse_gguf("gemma2"))
    planned = plan(llama_pod(), "llama-server", LLAMA_CACHE=tmp_path)
    assert (planned.refused, "--model" not in planned.argv) == (False, routes)
    assert plan(llama_pod(), "llama-server", HOME="/absent").refused == routes


def test_an_empty_router_starts_where_it_can_download(tmp_path):
    def planned(version):
        pod = llama_pod(llama_server={"device": "cpu", "version": version})
        return plan(pod, "llama-server", HOME=tmp_path)

    assert planned(9222).refusal("model.missing")
    assert (planned(11669).refused, planned(11669).argv[1:]) == (False, ())


@pytest.fixture
def configured(tmp_path):
    def planned(text, *flags, version=None, **env):
        (tmp_path / "llama.cpp").mkdir(exist_ok=True)
        (tmp_path / "llama.cpp/config.ini").write_bytes(os.fsencode(text))
        pod = llama_pod("2Gi", llama_server={"device": "cpu", "version": version})
        return plan(pod, "llama-server", *flags, XDG_CONFIG_HOME=tmp_path, **env)

    return planned


@pytest.mark.parametrize(
    "text",
    [
        "ctx-size = 3072",
        "[*]\r\nc=3072 ; short\r\n",
        "# ours\n[default]\nLLAMA_ARG_CTX_SIZE = 3072\nnot-a-flag = 1",
        "c = 3072\n[*]\nc = 512\n[other]\nc = 1024",
    ],
)
def test_config_ini_is_the_users_value(configured, text):
    planned = configured(text, "-m", sparse_gguf("qwen3-0.6b"))
    assert (planned.memory.context, planned.value("--ctx-size")) == (3072, None)


def test_config_ini_supplies_the_model_and_yields_to_variables_and_flags(configured):
    text = f"model = {sparse_gguf('qwen3-0.6b')}\nc = 3072\nhost = ::\nno-repack = true\n"
    planned = configured(text)
    assert not {"--model", "--host", "--no-repack"} & set(planned.argv)
    assert configured(text, LLAMA_ARG_CTX_SIZE=1024).memory.context == 1024
    assert configured(text, "-c", 512, LLAMA_ARG_CTX_SIZE=1024).memory.context == 512
    assert configured(text, version=9222).refusal("model.missing")


@pytest.mark.parametrize(
    "text", ["ctx-size 3072", "\ufeffc = 1", "\udcff", "c=1\n" * 300_000], ids=len
)
def test_a_config_ini_that_cannot_be_read_only_warns(configured, text):
    planned = configured(text, "-m", sparse_gguf("gemma2"))
    assert planned.codes("warning", "error") == ["args.config-file"]
