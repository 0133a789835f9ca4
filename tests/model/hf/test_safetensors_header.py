"""A safetensors header is judged as the library judges it, at a bounded cost."""

import io
import json
import struct

import pytest
import safetensors

from entrypoint.core.finding import Refusal
from entrypoint.model.hf.safetensors_header import read_tensors
from entrypoint.util.units import MIB
from support.limits import peak_of_refusal

BYTES = {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}


@pytest.mark.parametrize(
    ("header", "data_bytes"),
    [
        ({"a": BYTES}, 4),
        ({"b": BYTES | {"data_offsets": [4, 8]}, "a": BYTES, "__metadata__": {"x": "y"}}, 8),
        ({"a": BYTES | {"dtype": "F64", "shape": [], "data_offsets": [0, 8]}}, 8),
        ({"a": BYTES}, 5),
        ({"a": BYTES, "b": BYTES}, 4),
        ({"a": BYTES | {"data_offsets": [1, 5]}}, 5),
        ({"a": BYTES | {"shape": [5]}}, 4),
        ({"a": BYTES | {"shape": [-2, -2]}}, 4),
        ({"a": BYTES | {"shape": [4.0]}}, 4),
        ({"a": BYTES | {"shape": None}}, 4),
        ({"a": BYTES, "__metadata__": {"x": 1}}, 4),
    ],
)
def test_a_header_is_sound_exactly_where_the_library_says_so(header, data_bytes, tmp_path):
    path, raw = tmp_path / "m.safetensors", json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(raw)) + raw + bytes(data_bytes))

    def passes(read, failure):
        try:
            read()
        except failure:
            return False
        return True

    with path.open("rb") as file:
        size = path.stat().st_size
        ours = passes(lambda: read_tensors(file, size, str(path), is_local=True), Refusal)
    assert ours == passes(lambda: safetensors.safe_open(path, "numpy"), safetensors.SafetensorError)


def test_a_safetensors_header_that_would_swell_is_not_parsed():
    header = b'{"__metadata__": [' + b"{}," * (7 * MIB) + b"{}]}"
    raw = struct.pack("<Q", len(header)) + header
    assert peak_of_refusal(lambda: read_tensors(io.BytesIO(raw), len(raw), "m")) < 50 * MIB
