"""The GGUF header parser agrees with the gguf library, and its refusals name the bad file."""

import io
import struct

import gguf
import pytest

from entrypoint.model.files import Folder
from entrypoint.model.gguf import header as gguf_header
from entrypoint.model.gguf.file_set import read_splits
from entrypoint.model.gguf.header import Skipped
from entrypoint.util.units import MIB
from lab.models import EMBEDDER, real_gguf, sparse_gguf
from lab.sparse_gguf import write_sparse
from support.files import LFS_POINTER
from support.limits import peak_of_refusal
from support.planning import llama_pod, plan


@pytest.mark.parametrize("path", [lambda: real_gguf(EMBEDDER), lambda: sparse_gguf("jamba")])
def test_the_header_walk_agrees_with_the_gguf_library(path):
    ours, theirs = read_splits(Folder(str(path().parent)), path().name), gguf.GGUFReader(path())
    assert ours.tensors == {t.name: (tuple(t.shape), t.n_bytes) for t in theirs.tensors}
    fields = {key: field for key, field in theirs.fields.items() if not key.startswith("GGUF.")}
    assert list(ours.keys) == list(fields)
    for key, value in ours.keys.items():
        if isinstance(value, Skipped):
            assert value.length == len(fields[key].data)
        else:
            assert value == fields[key].contents()


@pytest.mark.parametrize("count", [0, 65, 60_000])
@pytest.mark.parametrize("odd", ["", "\0" * 12, "x" * 70_000, "tokenizer.ggml.x"], ids=len)
@pytest.mark.parametrize("next_key", ["after", "tokenizer.ggml.after", "a.tokenizer.ggml.b"])
def test_the_walk_passes_any_vocabulary(count, odd, next_key, tmp_path):
    lengths = [20] * 97 + [1, 255, 256, 300]
    tokens = ["\n" * lengths[n % len(lengths)] for n in range(count)]
    keys = {"tokens": ["a", *tokens, odd, "z"], next_key: 7, "tokenizer.ggml.last": 8}
    write_sparse(tmp_path / "m.gguf", keys, [("a.weight", (32, 2), "F32")])
    header = read_splits(Folder(str(tmp_path)), "m.gguf")
    assert (header.keys[next_key], header.keys["tokenizer.ggml.last"]) == (7, 8)
    assert list(header.tensors) == ["a.weight"]


def head(size):
    with real_gguf(EMBEDDER).open("rb") as file:
        return file.read(size)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (lambda: b"", "model.empty"),
        (lambda: head(10), "model.truncated"),
        (lambda: head(50_000), "model.truncated"),
        (lambda: head(5_000_000), "model.truncated"),
        (LFS_POINTER.encode, "model.lfs-pointer"),
        (lambda: b"<!DOCTYPE html><html>", "model.error-page"),
        (lambda: b"\x00" * 4096, "model.format"),
        (lambda: b"GGUF" + struct.pack("<IQQ", 3, 2**60, 1), "model.limit"),
        (lambda: b"GGUF" + struct.pack("<IQQQ", 3, 1, 1, 2**60), "model.truncated"),
    ],
)
def test_a_bad_file_is_refused_by_name(content, code, tmp_path):
    (tmp_path / "m.gguf").write_bytes(content())
    assert str(tmp_path / "m.gguf") in plan(llama_pod(), "-m", tmp_path / "m.gguf").refusal(code)


def test_a_gguf_header_of_long_names_is_not_kept():
    count, length = 20_000, gguf_header.KEPT_LENGTH
    keys = (struct.pack(f"=Q{length}sIB", length, b"%d" % n, 0, 0) for n in range(count))
    raw = b"GGUF" + struct.pack("=IQQ", 3, 0, count) + b"".join(keys)
    peak = peak_of_refusal(lambda: gguf_header.read_header(io.BytesIO(raw), len(raw), "m"))
    assert peak < 50 * MIB
