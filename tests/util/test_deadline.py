"""A probe that may hang runs in a child, under a deadline."""

import os
import signal
import time

import pytest

from entrypoint.util.deadline import running, within


def test_a_probe_runs_in_a_child_that_is_gone_afterwards():
    child = within(30, os.getpid)
    assert child != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_a_probes_exception_reaches_the_caller(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        within(30, (tmp_path / "absent").read_text)


def test_an_exception_that_cannot_be_pickled_keeps_its_name_and_text():
    class LocalError(Exception):
        pass

    def probe():
        raise LocalError("the driver is sick")

    with pytest.raises(RuntimeError, match="LocalError: the driver is sick"):
        within(30, probe)


def test_a_probe_that_hangs_and_one_that_dies_are_told_apart():
    with pytest.raises(TimeoutError):
        within(0.05, lambda: time.sleep(60))
    with pytest.raises(ChildProcessError):
        within(30, lambda: signal.raise_signal(signal.SIGKILL))


def test_a_program_gets_no_input_and_both_of_its_streams_are_collected():
    script = 'read typed; echo "$GIVEN$typed"; echo error >&2'
    with running(["/bin/sh", "-c", script], {"GIVEN": "output"}, 30) as output:
        assert output() == "output\nerror\n"
