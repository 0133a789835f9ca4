"""The engine's output passes unchanged, whatever its reader does, and its end is kept."""

import random
import time

import pytest

from entrypoint.commands.watch.relay import KEPT_BYTES, Tail
from lab.pod import MIB
from support.watching import ended, engines_part, eventually, watched


@pytest.mark.parametrize("piece", [b"a line\n" * 999, b"no line break" * 999])
def test_the_tail_is_bounded(piece):
    tail = Tail()
    for _ in range(1000):
        tail.add(1, piece)
    tail.add(1, b"the end")
    assert KEPT_BYTES <= len(tail.read()) < KEPT_BYTES * 5 // 4
    assert tail.read().endswith(b"the end")


def test_two_streams_do_not_cut_each_others_lines():
    tail = Tail()
    for stream, data in ((1, b"Value"), (2, b"INFO\n"), (1, b"Error\n")):
        tail.add(stream, data)
    assert tail.read().split() == [b"INFO", b"ValueError"]


def test_output_passes_unchanged_and_a_clean_exit_adds_nothing(tmp_path):
    data = random.Random(0).randbytes(3 * MIB)
    (tmp_path / "data").write_bytes(data)
    status, out, err = ended(tmp_path, "cat data; cat data >&2")
    assert (status, out == data, engines_part(err) == data) == (0, True, True)


def test_a_closed_reader_costs_only_the_output(tmp_path):
    with watched(tmp_path, "head -c 1000000 /dev/zero && exit 5") as process:
        process.stdout.close()
        process.stderr.close()
        assert process.wait(30) == 5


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


def test_a_stalled_reader_still_gets_the_last_words_of_an_abort(tmp_path):
    script = "head -c 100000 /dev/zero; echo assertion failed; touch done; kill -ABRT $$"
    with watched(tmp_path, script) as process:
        eventually((tmp_path / "done").exists)
        time.sleep(0.7)
        assert process.stdout.read().endswith(b"assertion failed\n")


def test_output_that_a_wrapper_passes_on_late_is_kept(tmp_path):
    out = ended(tmp_path, "(sleep 0.7; for n in $(seq 99); do echo $n; sleep 0.001; done) &")[1]
    assert len(out.split()) == 99
