"""A log is read however it was saved, and other files are rejected."""

import gzip

import pytest

from entrypoint.commands.diagnose.diagnosis import diagnose
from entrypoint.commands.diagnose.log_blocks import read_blocks
from entrypoint.core.errors import UsageError
from support.diagnosing import KV


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(KV.encode()),
        KV.encode("utf-16"),
        KV.encode("utf-8-sig"),
        KV.replace("\n", "\r").encode(),
        b"\0" * 5000 + b"\xff\n" + KV.encode(),
    ],
    ids=["gzip", "utf-16", "bom", "cr", "truncated"],
)
def test_a_file_is_read_however_it_was_saved(data, tmp_path):
    (tmp_path / "log").write_bytes(data)
    assert diagnose(read_blocks(str(tmp_path / "log"))).findings[0].code == "crash.kv-cache"


def test_what_is_no_log_is_a_wrong_call(tmp_path):
    (tmp_path / "model").write_bytes(b"GGUF" + bytes(100))
    (tmp_path / "cut.gz").write_bytes(gzip.compress(KV.encode())[:100])
    for name in ("absent", "", "model", "cut.gz"):
        with pytest.raises(UsageError, match=r"cannot be read|is not text"):
            list(read_blocks(str(tmp_path / name)))
