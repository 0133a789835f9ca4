"""Oversized input is stopped before it is built in memory, and large real input is not."""

import io
import json
import struct
import tracemalloc

import pytest
import yaml

from entrypoint.core.finding import Refusal
from entrypoint.model.files import Folder
from entrypoint.model.gguf import header as gguf_header
from entrypoint.model.hf.json_files import read_json
from entrypoint.model.hf.safetensors_header import read_tensors
from entrypoint.util import documents
from entrypoint.util.units import MIB


def peak_of_refusal(read):
    tracemalloc.start()
    try:
        with pytest.raises(Refusal) as refusal:
            read()
        assert refusal.value.finding.code == "model.limit"
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("text", ["- a\n" * 2000, "[" + "[]," * 2000, "a: b\n---\n" * 2000])
def test_yaml_is_not_read_past_the_limit_on_values(monkeypatch, text):
    monkeypatch.setattr(documents, "MAX_NODES", 1000)
    monkeypatch.delattr(yaml, "compose_all")
    with pytest.raises(documents.DocumentError, match="limit of 1,000 values"):
        documents.parse(f"{text}\n}} @ a syntax error that is never reached", "big.yaml")


def test_yaml_at_the_limit_is_read(monkeypatch):
    monkeypatch.setattr(documents, "MAX_NODES", 1000)
    assert documents.parse("- a\n" * 999, "big.yaml") == [["a"] * 999]


@pytest.mark.parametrize(
    ("start", "unit", "mib"),
    [
        ('{"a": [', "[],", 20),
        ("{", '"a":0,', 20),
        ('{"a": "😀', "a", 70),
        ('{"\\ud83d\\ude00', "a", 70),
    ],
)
def test_json_that_would_swell_is_not_parsed(tmp_path, start, unit, mib):
    path = tmp_path / "config.json"
    path.write_bytes(start.encode() + unit.encode() * (mib * MIB // len(unit)))
    assert peak_of_refusal(lambda: read_json(Folder(str(tmp_path)), path.name)) < 150 * MIB
    path.unlink()


def test_an_index_of_60_mib_is_read(tmp_path):
    name = "model.layers.60.mlp.experts.{}.down_proj.weight_scale_inv".format
    weight_map = {name(n): "model-00001-of-000163.safetensors" for n in range(620_000)}
    path = tmp_path / "index.json"
    assert path.write_text(json.dumps({"weight_map": weight_map})) > 60 * MIB
    assert len(read_json(Folder(str(tmp_path)), path.name)["weight_map"]) == len(weight_map)
    path.unlink()


def test_a_safetensors_header_that_would_swell_is_not_parsed():
    header = b'{"__metadata__": [' + b"{}," * (7 * MIB) + b"{}]}"
    raw = struct.pack("<Q", len(header)) + header
    assert peak_of_refusal(lambda: read_tensors(io.BytesIO(raw), len(raw), "m")) < 50 * MIB


def test_a_gguf_header_of_long_names_is_not_kept():
    count, length = 20_000, gguf_header.KEPT_LENGTH
    keys = (struct.pack(f"=Q{length}sIB", length, b"%d" % n, 0, 0) for n in range(count))
    raw = b"GGUF" + struct.pack("=IQQ", 3, 0, count) + b"".join(keys)
    peak = peak_of_refusal(lambda: gguf_header.read_header(io.BytesIO(raw), len(raw), "m"))
    assert peak < 50 * MIB
