"""The command ends with the documented exit status, and `plan` shows what a launch runs."""

import os
import signal
import subprocess

import pytest

from lab.server import LAUNCHER
from support.planning import plan_json, run
from support.recorder import recorded


def test_a_launch_runs_what_plan_shows(model_args, recorder_env):
    recorder_env |= {"PREFLIGHT_MEMORY": "1Gi"}
    shown = plan_json(*model_args, env=recorder_env)
    assert recorded(run(*model_args, env=recorder_env), "arg") == shown["argv"][1:]
    keys = ["schema", "verdict", "engine", "argv", "env", "findings", "as_asked", "memory"]
    assert list(shown) == keys
    assert list(shown["memory"]) == ["weights", "kv_cache", "overhead", "context"]
    table = run("plan", *model_args, env=recorder_env).stdout
    assert all(row in table for row in ("weights", "KV cache", "compute", "headroom", "1.00 GiB"))


def test_an_ascii_locale_does_not_stop_other_letters(model_args, recorder_env, tmp_path):
    (tmp_path / "model.yaml").write_text("name: caf\xe9", "utf-8")
    recorder_env |= {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PREFLIGHT_CONFIG": str(tmp_path / "model.yaml"),
    }
    assert "caf\xe9" in recorded(run(*model_args, env=recorder_env), "arg")
    assert run("plan", *model_args, env=recorder_env).returncode == 0


@pytest.mark.parametrize(
    ("words", "setting", "status", "said"),
    [
        (["-m", "/absent.gguf"], {}, 78, "/absent.gguf does not exist"),
        (["plan", "-m", "/absent.gguf"], {}, 78, "/absent.gguf does not exist"),
        (["-m", "x.gguf"], {"PREFLIGHT_MODE": "lax"}, 2, "PREFLIGHT_MODE"),
        (["plan", "--machine"], {}, 2, "--machine: expected one argument"),
        (["plan", "--machine", "/absent.yaml"], {}, 2, "/absent.yaml"),
        (["vllm", "serve", "/m"], {}, 127, "vllm was not found"),
        (["absent-program"], {}, 127, "absent-program was not found"),
    ],
)
def test_exit_statuses(recorder_env, words, setting, status, said):
    result = run(*words, env=recorder_env | setting)
    assert (result.returncode, said in result.stderr, "Traceback" in result.stderr) == (
        status,
        True,
        False,
    )


def test_sigterm_ends_preflight_even_as_pid_one(recorder_env, tmp_path, pods):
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
    recorder_env |= {"MODEL_INIT_MODE": "async", "PREFLIGHT_WAIT": "30"}
    with subprocess.Popen(command, env=recorder_env, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read()), signal.SIGTERM)
        assert process.wait(60) == 143
