"""The watcher as a process, with shell scripts for engines."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import pytest

from entrypoint.commands.watch.memory import STEADY_SECONDS
from lab.pod import MIB, Pod, limited
from lab.server import free_port
from support.watching import children, ended, eventually, watched, with_termination_log

CRASH = "echo \"error loading model: unknown model architecture: 'x9'\" >&2; exit 3"
IDLE = "while :; do sleep 0.05; done"


def engines_part(stderr):
    return stderr.split(b"[preflight] exec: ", 1)[1].split(b"\n", 1)[1]


def test_output_passes_unchanged_and_a_clean_exit_adds_nothing(tmp_path):
    data = random.Random(0).randbytes(3 * MIB)
    (tmp_path / "data").write_bytes(data)
    status, out, err = ended(tmp_path, "cat data; cat data >&2")
    assert (status, out == data, engines_part(err) == data) == (0, True, True)


def test_two_streams_into_one_keep_their_order(tmp_path):
    script = "for n in $(seq 300); do echo out $n; echo err $n >&2; done"
    out = ended(tmp_path, script, stderr=subprocess.STDOUT)[1]
    assert engines_part(out) == subprocess.check_output(f"({script}) 2>&1", shell=True)


def test_the_engine_gets_a_clean_process(tmp_path):
    script = "cat; ls /proc/self/fd; exec sed -n 's/^Sig\\(Blk\\|Ign\\):.//p' /proc/self/status"
    (tmp_path / "input").write_text("typed\n")
    with (tmp_path / "input").open() as stdin:
        typed, *descriptors, blocked, ignored = ended(tmp_path, script, stdin=stdin)[1].split()
    assert (typed, descriptors) == (b"typed", [b"0", b"1", b"2", b"3"])
    assert (int(blocked, 16), int(ignored, 16) & ~1) == (0, 0)


def test_a_terminal_stays_a_terminal(tmp_path):
    ours, theirs = os.openpty()
    status = ended(tmp_path, "[ -t 1 ] && [ ! -t 2 ] && echo yes", stdout=theirs)[0]
    assert (status, os.read(ours, 100)) == (0, b"yes\r\n")
    os.close(ours)
    os.close(theirs)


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


def test_signals_are_forwarded_and_a_stop_is_no_crash(tmp_path):
    traps = "trap 'echo hup' HUP; trap 'echo usr1' USR1; trap 'echo Error: bye; exit 9' TERM"
    despite_nohup = ("env", "--default-signal=HUP")
    with watched(tmp_path, f"{traps}; echo up; {IDLE}", before=despite_nohup) as process:
        assert process.stdout.readline() == b"up\n"
        for number, answer in ((signal.SIGHUP, b"hup\n"), (signal.SIGUSR1, b"usr1\n")):
            process.send_signal(number)
            assert process.stdout.readline() == answer
        process.terminate()
        out, err = process.communicate(timeout=30)
    assert (process.returncode, out, engines_part(err)) == (9, b"Error: bye\n", b"")


@pytest.mark.slow
def test_a_paused_watcher_invents_no_signal(tmp_path):
    with watched(tmp_path, f"trap 'exit 0' USR1; sleep 0.3; echo up; {IDLE}") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        time.sleep(STEADY_SECONDS)
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(30) == 0


def test_an_engine_that_is_loading_is_not_waited_for(tmp_path):
    script = f"trap '' TERM; echo 'INFO non-default args: {{}}'; {IDLE}"
    with watched(tmp_path, script, "--port", free_port()) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 143


def test_an_engine_that_listens_may_take_its_time(tmp_path):
    script = f"trap 'sleep 1.3; exit 0' TERM; echo 'INFO non-default args: {{}}'; {IDLE}"
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        watched(tmp_path, script, "--port", listener.getsockname()[1]) as process,
    ):
        process.stdout.readline()
        process.terminate()
        assert process.wait(30) == 0


def test_orphans_are_reaped_and_do_not_hold_up_the_exit(tmp_path):
    script = "(sleep 600 & echo $!); (sleep 600 &); read go; exit 0"
    with watched(tmp_path, script, stdin=subprocess.PIPE) as process:
        orphan = int(process.stdout.readline())
        eventually(lambda: orphan in children(process.pid))
        os.kill(orphan, signal.SIGKILL)
        eventually(lambda: not os.path.exists(f"/proc/{orphan}"))
        process.stdin.close()
        assert process.wait(30) == 0


def test_a_closed_reader_costs_only_the_output(tmp_path):
    with watched(tmp_path, "head -c 1000000 /dev/zero && exit 5") as process:
        process.stdout.close()
        process.stderr.close()
        assert process.wait(30) == 5


def test_a_closed_stream_stays_closed(tmp_path):
    closing = ["sh", "-c", 'exec "$@" <&- >&-', "sh"]
    status, _, err = ended(tmp_path, "[ ! -e /proc/$$/fd/1 ] && echo closed >&2", before=closing)
    assert (status, engines_part(err)) == (0, b"closed\n")


def test_a_stalled_reader_holds_up_neither_the_other_stream_nor_a_stop(tmp_path):
    script = "head -c 1000000 /dev/zero & sleep 0.2; echo alive >&2; wait"
    with watched(tmp_path, script) as process:
        assert b"alive\n" in iter(process.stderr.readline, b"")
        process.terminate()
        assert process.wait(30) == 143


def test_a_slow_reader_loses_nothing_at_the_exit(tmp_path):
    with watched(tmp_path, "head -c 100000 /dev/zero; touch done") as process:
        eventually((tmp_path / "done").exists)
        time.sleep(0.7)
        assert (len(process.stdout.read()), process.wait(30)) == (100_000, 0)


def broken(*statements):
    """A launcher that cannot start a fresh interpreter, so that its faults reach the watcher."""
    lines = [
        "import os, sys",
        "from entrypoint.watch import memory, relay, verdict",
        "sys.executable = '/absent'",
        *statements,
        "from entrypoint.__main__ import main; main()",
    ]
    return (sys.executable, "-c", "\n".join(lines))


@pytest.mark.parametrize(
    "fault",
    ["memory.Gauge.read = relay.Tail.add = None", "verdict.judge = lambda *_: os.abort()"],
)
def test_a_fault_in_the_watcher_reaches_neither_the_output_nor_the_status(tmp_path, fault):
    status, out, _ = ended(tmp_path, f"seq 50000; {CRASH}", launcher=broken(fault))
    assert (status, out.split()[-1], len(out.split())) == (3, b"50000", 50_000)


def test_without_a_watcher_the_engine_still_starts(tmp_path):
    with watched(tmp_path, "echo $$", launcher=broken("del os.fork")) as process:
        out, err = process.communicate(timeout=60)
    assert (int(out), b"WARNING watch.failed" in err) == (process.pid, True)


@pytest.mark.parametrize(("script", "said"), [(CRASH, "crash.architecture"), ("sleep 0.1", None)])
def test_the_termination_log_holds_the_diagnosis_or_nothing(tmp_path, pods, script, said):
    log = tmp_path / "log"
    err = ended(tmp_path, script, before=with_termination_log(log))[2]
    assert log.read_text() == (err.decode().splitlines(keepends=True)[-1] if said else "")


def test_a_kill_of_the_whole_container_leaves_the_last_memory(tmp_path, pods):
    log = tmp_path / "log"
    script = f"exec {sys.executable} -Sc 'import time; held = b\"x\" * 2**26; time.sleep(60)'"
    with limited(Pod(200 * MIB, pid_one=True)) as pod:
        with watched(tmp_path, script, before=pod.command(with_termination_log(log))):
            eventually(lambda: any(f" {mib} MiB held" in log.read_text() for mib in range(64, 90)))
            pod.kill()
        assert "a limit of 200 MiB" in log.read_text()


def test_an_oom_kill_of_the_engine_alone_is_named(tmp_path, pods):
    script = f"sleep 0.3; exec {sys.executable} -Sc 'held = b\"x\" * 2**28'"
    with limited(Pod(100 * MIB, pid_one=True)) as pod:
        status, _, err = ended(tmp_path, script, before=pod.command([]))
    last = err.decode().splitlines()[-1]
    assert (status, "crash.out-of-memory" in last, "limit 100 MiB" in last) == (137, True, True)
