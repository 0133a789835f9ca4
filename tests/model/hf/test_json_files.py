"""Large JSON is read, and JSON that would swell in memory is not."""

import json

import pytest

from entrypoint.model.files import Folder
from entrypoint.model.hf.json_files import read_json
from entrypoint.util.units import MIB
from support.limits import peak_of_refusal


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
