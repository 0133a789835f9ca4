"""`rehearse` keeps to its bounds, leaves nothing behind, and exits 78 only for `fails`."""

import json
import os
import signal
import subprocess
import time

import psutil
import pytest

from lab.server import LAUNCHER
from support.models import model
from support.planning import run
from support.unimportable_vllm import install

HANGS = """\
import os, subprocess, time
child = subprocess.Popen(["sleep", "60"], start_new_session=True)
with open(os.environ["PIDS"], "w") as file:
    print(os.getpid(), child.pid, file=file)
time.sleep(60)
"""


def rehearse(env, *args):
    result = run("rehearse", "--json", *args, env=env)
    return result.returncode, json.loads(result.stdout)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("on_import", "option", "reason"),
    [
        ("raise ImportError('no such library')", (), "could not be imported here: ImportError"),
        ("import os; os.abort()", (), "ended without a result"),
        ("import time; time.sleep(60)", ("--timeout", "1"), "within 1 s (--timeout)"),
        (
            "import time; held = b'x' * 2**27; time.sleep(60)",
            ("--max-memory", "100Mi"),
            "over 100 MiB (--max-memory)",
        ),
    ],
)
def test_an_engine_that_gives_no_result_is_unsure(tmp_path, on_import, option, reason):
    status, answer = rehearse(install(tmp_path, on_import), "--gpu", "L4", *option, model())
    finding = answer["findings"][-1]
    assert list(answer) == ["schema", "verdict", "stage", "findings", "memory"]
    assert (status, answer["verdict"], answer["stage"]) == (0, "unsure", "import")
    assert (finding["code"], answer["memory"]) == ("rehearsal.unsure", None)
    assert reason in finding["message"]
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_stop_signal_ends_the_engine_and_its_children_and_deletes_the_folder(tmp_path):
    pids = tmp_path / "pids"
    env = install(tmp_path, HANGS) | {"PIDS": str(pids)}
    with subprocess.Popen([LAUNCHER, "rehearse", model()], env=env) as launcher:
        deadline = time.monotonic() + 30
        while not (pids.exists() and pids.read_text()) and time.monotonic() < deadline:
            time.sleep(0.02)
        launcher.send_signal(signal.SIGTERM)
    started = [int(pid) for pid in pids.read_text().split()]
    psutil.wait_procs([psutil.Process(pid) for pid in started if not is_gone(pid)], timeout=2)
    assert (launcher.returncode, list(map(is_gone, started))) == (143, [True, True])
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_start_that_the_launcher_refuses_fails_before_any_import(tmp_path):
    args = ("--gpu", "L4", model(), "--tensor-parallel-size", "3")
    status, answer = rehearse(install(tmp_path), *args)
    assert (status, answer["verdict"], answer["stage"]) == (78, "fails", "preflight")
    assert "error" in [finding["level"] for finding in answer["findings"]]


def test_as_asked_leaves_the_launchers_refusals_out(tmp_path):
    args = ("--as-asked", "--gpu", "L4", model(), "--tensor-parallel-size", "3")
    status, answer = rehearse(install(tmp_path), *args)
    assert (status, [each["code"] for each in answer["findings"]]) == (0, ["rehearsal.unsure"])


def test_with_no_card_named_a_start_gets_as_many_as_it_asks_for(tmp_path):
    _, answer = rehearse(install(tmp_path), model(), "--tensor-parallel-size", "3")
    assert answer["stage"] == "import"


def test_a_cuda_build_does_not_speak_for_an_amd_card(tmp_path):
    status, answer = rehearse(install(tmp_path), "--gpu", "MI300X", model())
    assert (status, answer["verdict"]) == (0, "unsure")
    assert "built for cuda, and the start is for rocm" in answer["findings"][0]["message"]


def test_a_cuda_build_does_not_speak_for_a_machine_with_the_cpu_build(tmp_path):
    (tmp_path / "pod.yaml").write_text("vllm: {device: cpu}")
    _, answer = rehearse(install(tmp_path), "--machine", tmp_path / "pod.yaml", model())
    assert "built for cuda, and the start is for cpu" in answer["findings"][0]["message"]


def test_the_engine_gets_no_token_and_its_log_is_masked(tmp_path):
    script = "import os; print('sees', os.getenv('HF_TOKEN'), os.getenv('VLLM_API_KEY')); 1 / 0"
    secrets = {"HF_TOKEN": "hf_" + "a" * 34, "VLLM_API_KEY": "correct-horse-battery"}
    result = run("rehearse", "--log", model(), env=install(tmp_path, script) | secrets)
    assert "sees None" in result.stderr
    assert "correct-horse" not in result.stderr + result.stdout


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["--gpu", "H1000", "org/m"], 2, "the catalogue has no such card"),
        (["--timeout", "soon", "org/m"], 2, "is not a count"),
        (["--max-memory", "lots", "org/m"], 2, "is not a size such as 4Gi"),
        (["org/m", "--as-asked"], 2, "put --as-asked right after `rehearse`"),
        (["--machine", "absent.yaml", "org/m"], 2, "absent.yaml"),
        (["sh", "-c", "true"], 2, "is not a server start"),
        (["llama-server", "-m", "m.gguf"], 127, "llama-server was not found"),
    ],
)
def test_a_wrong_call_names_its_fault(tmp_path, args, status, message):
    result = run("rehearse", *args, env=install(tmp_path))
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert os.listdir(tmp_path / "tmp") == []
