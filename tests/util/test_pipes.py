"""A pipe or a device is read without waiting for ever."""

import os
import subprocess

import pytest

from entrypoint.util import pipes


def test_a_named_pipe_with_a_writer_is_read(tmp_path):
    os.mkfifo(path := tmp_path / "fifo")
    with subprocess.Popen(["timeout", "10", "sh", "-c", 'echo text > "$0"', path]):
        assert pipes.read_bytes(str(path), 100) == b"text\n"


def test_a_writer_that_stays_silent_is_given_up_on(monkeypatch):
    monkeypatch.setattr(pipes, "WRITER_SECONDS", 0)
    monkeypatch.setattr(pipes, "SILENT_SECONDS", 0)
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"), pytest.raises(pipes.NotAFile, match="silent"):
        pipes.read_bytes(f"/dev/fd/{reader}", 100)


def test_the_null_device_is_an_empty_file():
    assert pipes.read_bytes(os.devnull, 100) == b""
