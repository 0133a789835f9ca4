"""The engine gets the process and the streams that it would have had without a watcher."""

import os
import signal
import subprocess
import sys

from support.watching import broken_launcher, ended, engines_part, watched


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


def test_a_closed_stream_stays_closed(tmp_path):
    closing = ["sh", "-c", 'exec "$@" <&- >&-', "sh"]
    status, _, err = ended(tmp_path, "[ ! -e /proc/$$/fd/1 ] && echo closed >&2", before=closing)
    assert (status, engines_part(err)) == (0, b"closed\n")


def test_without_a_watcher_the_engine_still_starts(tmp_path):
    with watched(tmp_path, "echo $$", launcher=broken_launcher("del os.fork")) as process:
        out, err = process.communicate(timeout=60)
    assert (int(out), b"WARNING watch.failed" in err) == (process.pid, True)


def test_a_signal_to_the_watchers_group_reaches_the_engine_once(tmp_path):
    """`tini -g` sends such a signal. Real-time signals are queued, so none is merged."""
    counting = (
        "from signal import *; pthread_sigmask(SIG_BLOCK, [SIGRTMIN]); print(flush=True);"
        " sigwait([SIGRTMIN]); print(1 + bool(sigtimedwait([SIGRTMIN], 0.5)))"
    )
    with watched(tmp_path, f"exec {sys.executable} -Sc '{counting}'") as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGRTMIN)
        assert process.stdout.read() == b"1\n"
