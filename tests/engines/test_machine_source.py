"""A plan can take its machine from the names of cards."""

import pytest

from entrypoint.util.units import GIB
from support.models import model
from support.planning import plan_json


def test_plan_takes_cards_by_name_with_no_machine_file():
    planned = plan_json("--gpu", "NVIDIA-H100-80GB-HBM3:4", model("qwen-72b"))
    assert planned["argv"][3:] == ["--tensor-parallel-size", "4"]
    assert planned["memory"]["weights"] == pytest.approx(135.43 * GIB / 4, rel=0.01)
