"""The watcher's last line says why the engine failed."""

import json
import sys

import pytest

from lab.pod import MIB, Pod, limited
from support.watching import CRASH, ended, with_termination_log


def test_the_diagnosis_comes_last_on_a_line_of_its_own(tmp_path):
    status, _, err = ended(tmp_path, f"trap 'printf 50%% >&2' EXIT; {CRASH}")
    *_, progress, last = err.decode().splitlines()
    assert (status, progress) == (3, "50%")
    assert last.startswith("[preflight] ERROR crash.architecture: the engine exited with status 3")


def test_the_diagnosis_can_be_json_and_keeps_secrets(tmp_path):
    script = 'echo "ValueError: bad key $2" >&2; exit 1'
    env = {"PREFLIGHT_LOG_FORMAT": "json"}
    last = ended(tmp_path, script, "--api-key", "hunter2hunter2", env=env)[2].splitlines()[-1]
    assert json.loads(last)["message"].endswith("ValueError: bad key ***")


@pytest.mark.parametrize(
    ("script", "status", "code"),
    [
        ("kill -ILL $$", 132, "crash.cpu-instructions"),
        ("kill -KILL $$", 137, "crash.killed"),
        ("exit 7", 7, "crash.unknown"),
        ("echo 'Engine core proc 0 died unexpectedly'", 0, "crash.worker-killed"),
    ],
)
def test_a_death_without_a_cause_is_named_too(tmp_path, script, status, code):
    returned, _, err = ended(tmp_path, script)
    assert (returned, f"ERROR {code}:" in err.decode().splitlines()[-1]) == (status, True)


@pytest.mark.parametrize(("script", "said"), [(CRASH, "crash.architecture"), ("sleep 0.1", None)])
def test_the_termination_log_holds_the_diagnosis_or_nothing(tmp_path, pods, script, said):
    log = tmp_path / "log"
    err = ended(tmp_path, script, before=with_termination_log(log))[2]
    assert log.read_text() == (err.decode().splitlines(keepends=True)[-1] if said else "")


def test_an_oom_kill_of_the_engine_alone_is_named(tmp_path, pods):
    script = f"sleep 0.3; exec {sys.executable} -Sc 'held = b\"x\" * 2**28'"
    with limited(Pod(100 * MIB, pid_one=True)) as pod:
        status, _, err = ended(tmp_path, script, before=pod.command([]))
    last = err.decode().splitlines()[-1]
    assert (status, "crash.out-of-memory" in last, "limit 100 MiB" in last) == (137, True, True)
