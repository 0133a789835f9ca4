import os
import struct
import subprocess

import gguf
import pytest

from entrypoint.model.files import Folder
from entrypoint.model.gguf.file_set import read_splits
from entrypoint.model.gguf.header import Skipped
from entrypoint.model.gguf.tensor_types import block_of
from lab.llama import PREVIOUS, llama_prefix
from lab.models import EMBEDDER, checkpoint, real_gguf, sparse_gguf
from lab.sparse_gguf import write_sparse
from support.files import LFS_POINTER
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


def test_type_sizes_agree_with_the_gguf_library():
    assert {kind: block_of(kind) for kind in gguf.GGML_QUANT_SIZES} == gguf.GGML_QUANT_SIZES
    assert block_of(9999) is None


@pytest.fixture
def splits(tmp_path):
    command = [llama_prefix(PREVIOUS) / "bin/llama-gguf-split", "--split-max-tensors", "40"]
    subprocess.run([*command, real_gguf(EMBEDDER), tmp_path / "m"], check=True, capture_output=True)
    return sorted(tmp_path.iterdir())


def test_any_split_means_the_first_and_all_are_summed(splits):
    whole = plan(llama_pod(), "-m", real_gguf(EMBEDDER)).memory.weights
    for named in (*splits, splits[0].parent):
        planned = plan(llama_pod(), "-m", named)
        assert (str(splits[0]) in planned.argv, planned.memory.weights) == (True, whole)


def test_absent_splits_are_listed(splits):
    splits[1].unlink()
    assert splits[1].name in plan(llama_pod(), "-m", splits[0]).refusal("model.shard-missing")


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


def test_a_pipe_is_refused_rather_than_waited_on(tmp_path):
    os.mkfifo(tmp_path / "m.gguf")
    assert plan(llama_pod(), "-m", tmp_path / "m.gguf").refusal("model.corrupt")


def test_a_checkpoint_names_the_other_engine():
    assert "vLLM" in plan(llama_pod(), "-m", checkpoint(EMBEDDER)).refusal("model.format")
