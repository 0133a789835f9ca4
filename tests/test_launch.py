"""The command itself. A recording engine shows what exec passed on."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from entrypoint import __version__
from entrypoint.core import codes
from entrypoint.core.edits import SetFlag
from entrypoint.core.finding import change
from entrypoint.engines.llama.arguments.grammar import begin
from entrypoint.engines.recognition import read_invocation
from entrypoint.machine.facts import Machine
from entrypoint.planning.runner import run_steps
from entrypoint.preflight import read_request
from lab.llama import llama_prefix
from lab.models import sparse_gguf
from lab.server import LAUNCHER, SYSTEM_PATH
from support.planning import plan_json, run
from support.trees import program

RECORDER = """#!/bin/sh
case "$1" in --help|--list-devices) exec {real} "$@";; esac
echo "pid $$"
printf 'arg %s\\n' "$@"
tr '\\0' '\\n' < /proc/$$/environ | sed 's/^/env /'
ls /proc/self/fd | sed 's/^/fd /'
exec sed -n 's/^Sig\\(Blk\\|Ign\\):./mask /p' /proc/self/status
"""


@pytest.fixture
def env(tmp_path):
    program(
        tmp_path / "bin/llama-server", RECORDER.format(real=llama_prefix() / "bin/llama-server")
    )
    return {"PATH": f"{tmp_path}/bin:{SYSTEM_PATH}"}


@pytest.fixture
def args():
    return ["-m", str(sparse_gguf("qwen3-0.6b"))]


def recorded(result, kind):
    assert result.returncode == 0, result.stderr
    return [
        line.partition(" ")[2] for line in result.stdout.splitlines() if line.startswith(f"{kind} ")
    ]


def started(args, env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A cwd keeps Python from posix_spawn, which would leave glibc's own two signals ignored.
    return subprocess.Popen([LAUNCHER, *map(str, args)], env=env, cwd="/", **pipes)


def test_the_engine_takes_over_a_clean_process(args, env):
    env |= {"ODD": "a b=c"}
    with started(args, env) as process:
        result = subprocess.CompletedProcess(args, 0, *process.communicate(timeout=60))
    assert recorded(result, "pid") == [str(process.pid)]
    assert sorted(recorded(result, "env")) == sorted(f"{k}={v}" for k, v in env.items())
    # The lowest bit is SIGHUP, which nohup may have set.
    assert [int(mask, 16) & ~1 for mask in recorded(result, "mask")] == [0, 0]
    assert recorded(result, "fd") == ["0", "1", "2", "3"]  # the last is ls's own
    assert all(line.startswith("[preflight] ") for line in result.stderr.splitlines())


def test_a_launch_runs_what_plan_shows(args, env):
    env |= {"PREFLIGHT_MEMORY": "1Gi"}
    shown = plan_json(*args, env=env)
    assert recorded(run(*args, env=env), "arg") == shown["argv"][1:]
    keys = ["schema", "verdict", "engine", "argv", "env", "findings", "as_asked", "memory"]
    assert list(shown) == keys
    assert list(shown["memory"]) == ["weights", "kv_cache", "overhead", "context"]
    table = run("plan", *args, env=env).stdout
    assert all(row in table for row in ("weights", "KV cache", "compute", "headroom", "1.00 GiB"))


@pytest.mark.parametrize("setting", [{"PREFLIGHT_SKIP": "all"}, {"PREFLIGHT_MODE": "observe"}])
def test_the_engine_can_be_started_as_asked(env, setting):
    words = ["-m", "/absent.gguf", "-c", "8k"]
    assert recorded(run(*words, env=env | setting), "arg") == words


def test_one_finding_can_be_skipped(args, env):
    assert "8k" in recorded(run(*args, "-c", "8k", env=env | {"PREFLIGHT_SKIP": "args."}), "arg")


def test_strict_mode_refuses_on_a_warning(args, env):
    result = run(*args, "-t", 500, env=env | {"PREFLIGHT_MODE": "strict"})
    assert (result.returncode, result.stdout) == (78, "")
    assert "PREFLIGHT_SKIP=threads.too-many" in result.stderr


def test_log_lines_can_be_json(args, env):
    lines = run(*args, env=env | {"PREFLIGHT_LOG_FORMAT": "json"}).stderr.splitlines()
    assert [json.loads(line)["code"] for line in lines][-1] == "exec"


def test_an_ascii_locale_does_not_stop_other_letters(args, env, tmp_path):
    (tmp_path / "model.yaml").write_text("name: caf\xe9", "utf-8")
    env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PREFLIGHT_CONFIG": str(tmp_path / "model.yaml")}
    assert "caf\xe9" in recorded(run(*args, env=env), "arg")
    assert run("plan", *args, env=env).returncode == 0


def test_text_cannot_forge_a_line(env):
    result = run("-m", "/x\n[preflight] forged \x1b[2J.gguf", env=env)
    assert "\n[preflight] forged" not in result.stderr
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize(
    ("words", "setting", "status", "said"),
    [
        (["-m", "/absent.gguf"], {}, 78, "/absent.gguf does not exist"),
        (["plan", "-m", "/absent.gguf"], {}, 78, "/absent.gguf does not exist"),
        (["-m", "x.gguf"], {"PREFLIGHT_MODE": "lax"}, 2, "PREFLIGHT_MODE"),
        (["plan", "--machine"], {}, 2, "needs a path"),
        (["plan", "--machine", "/absent.yaml"], {}, 2, "/absent.yaml"),
        (["vllm", "serve", "/m"], {}, 127, "vllm was not found"),
        (["absent-program"], {}, 127, "absent-program was not found"),
    ],
)
def test_exit_statuses(env, words, setting, status, said):
    result = run(*words, env=env | setting)
    assert (result.returncode, said in result.stderr, "Traceback" in result.stderr) == (
        status,
        True,
        False,
    )


def test_an_engine_that_is_not_executable(args, env, tmp_path):
    (tmp_path / "bin/llama-server").chmod(0o644)
    assert run("llama-server", *args, env=env).returncode == 126


def test_what_is_no_server_start_runs_untouched(env):
    result = run("sh", "-c", "echo $0; exit 3", "--port 1", env=env)
    assert (result.returncode, result.stdout, result.stderr) == (3, "--port 1\n", "")
    assert "--ctx-size" in run("llama-server", "--help", env=env).stdout
    assert run("--version").stdout == f"llm-entrypoint {__version__}\n"
    assert "PREFLIGHT_SKIP" in run("--help").stdout


def test_a_link_to_the_launcher_first_on_path_does_not_recurse(args, env, tmp_path):
    (tmp_path / "llama-server").symlink_to(LAUNCHER)
    result = run(
        *args, env={"PATH": f"{tmp_path}:{env['PATH']}"}, launcher=tmp_path / "llama-server"
    )
    assert recorded(result, "arg")[:2] == args
    assert result.stderr.count("exec:") == 1


def test_an_engine_whose_probe_fails_still_starts(args, env, tmp_path):
    program(tmp_path / "bin/llama-server", RECORDER.format(real="false"))
    result = run(*args, env=env)
    assert recorded(result, "arg")[:2] == args
    assert "WARNING probe.failed" in result.stderr


def test_a_rule_that_raises_costs_one_warning_and_none_of_its_changes():
    def broken(draft):
        yield change(codes.KSERVE_PORT, "half done", SetFlag("--port", 1))
        raise ZeroDivisionError

    draft = begin(read_request(read_invocation([]), {}), Machine(), ("llama-server",))
    draft, findings = run_steps(
        draft, [broken, lambda _: [change(codes.CONFIG_APPLIED, "", SetFlag("--jinja"))]]
    )
    assert (draft.args.words, [f.code for f in findings]) == (
        ("--jinja",),
        ["rule.failed", "config.applied"],
    )


def test_a_modelcar_is_waited_for(env, tmp_path):
    with started(["-m", tmp_path / "models"], env | {"MODEL_INIT_MODE": "async"}) as process:
        assert "waiting for the modelcar" in process.stderr.readline()
        (tmp_path / "models").symlink_to(sparse_gguf("jamba"))
        assert f"arg {tmp_path}/models" in process.communicate(timeout=60)[0]


def test_the_wait_has_a_deadline(env, tmp_path):
    result = run(
        "-m", tmp_path / "m", env=env | {"MODEL_INIT_MODE": "async", "PREFLIGHT_WAIT": "1"}
    )
    assert (result.returncode, "did not appear in 1 s" in result.stderr) == (78, True)


def test_sigterm_ends_preflight_even_as_pid_one(env, tmp_path, pods):
    command = [
        "unshare",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        LAUNCHER,
        "-m",
        tmp_path / "m",
    ]
    env |= {"MODEL_INIT_MODE": "async", "PREFLIGHT_WAIT": "30"}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read()), signal.SIGTERM)
        assert process.wait(60) == 143


def test_an_init_stands_in_front_when_asked(args, env, require):
    require(not shutil.which("tini", path=SYSTEM_PATH) and "needs tini")
    with started(args, env | {"PREFLIGHT_INIT": "1"}) as process:
        output = process.communicate(timeout=60)[0]
    assert output.startswith("pid ")
    assert f"pid {process.pid}\n" not in output
