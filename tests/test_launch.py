"""The launcher waits for a modelcar, and then hands the engine a clean process."""

import shutil
import subprocess
import sys

from lab.models import sparse_gguf
from lab.server import LAUNCHER, SYSTEM_PATH
from support.planning import run
from support.recorder import recorded


def started(args, env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A cwd keeps Python from posix_spawn, which would leave glibc's own two signals ignored.
    return subprocess.Popen([LAUNCHER, *map(str, args)], env=env, cwd="/", **pipes)


def test_the_engine_takes_over_a_clean_process(model_args, recorder_env):
    recorder_env |= {"ODD": "a b=c"}
    with started(model_args, recorder_env) as process:
        result = subprocess.CompletedProcess(model_args, 0, *process.communicate(timeout=60))
    assert recorded(result, "pid") == [str(process.pid)]
    assert sorted(recorded(result, "env")) == sorted(f"{k}={v}" for k, v in recorder_env.items())
    # The lowest bit is SIGHUP, which nohup may have set.
    assert [int(mask, 16) & ~1 for mask in recorded(result, "mask")] == [0, 0]
    assert recorded(result, "fd") == ["0", "1", "2", "3"]  # `ls` opened the last one itself.
    assert all(line.startswith("[preflight] ") for line in result.stderr.splitlines())


def test_an_engine_that_is_not_executable(model_args, recorder_env, tmp_path):
    (tmp_path / "bin/llama-server").chmod(0o644)
    assert run("llama-server", *model_args, env=recorder_env).returncode == 126


def test_a_modelcar_is_waited_for(recorder_env, tmp_path):
    with started(
        ["-m", tmp_path / "models"], recorder_env | {"MODEL_INIT_MODE": "async"}
    ) as process:
        assert "waiting for the modelcar" in process.stderr.readline()
        (tmp_path / "models").symlink_to(sparse_gguf("jamba"))
        assert f"arg {tmp_path}/models" in process.communicate(timeout=60)[0]


def test_the_wait_has_a_deadline(recorder_env, tmp_path):
    result = run(
        "-m", tmp_path / "m", env=recorder_env | {"MODEL_INIT_MODE": "async", "PREFLIGHT_WAIT": "1"}
    )
    assert (result.returncode, "did not appear in 1 s" in result.stderr) == (78, True)


def test_an_init_stands_in_front_when_asked(model_args, recorder_env, require):
    require(not shutil.which("tini", path=SYSTEM_PATH) and "needs tini")
    with started(model_args, recorder_env | {"PREFLIGHT_INIT": "1"}) as process:
        output = process.communicate(timeout=60)[0]
    assert output.startswith("pid ")
    assert f"pid {process.pid}\n" not in output


def test_a_stop_that_comes_during_a_finaliser_is_not_lost():
    """Python discards an exception that is raised there, as it does in an import's callbacks."""
    code = (
        "import signal, weakref; from entrypoint import __main__, cli\n"
        "cli.main = lambda _: bool(weakref.finalize(set(), signal.raise_signal, 15)) and 1\n"
        "__main__.main()"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 143
