"""The variables of CUDA, HIP and ROCr choose among the GPUs."""

import pytest

from entrypoint.machine.facts import Gpu, Machine
from entrypoint.machine.gpu.visibility import seen_by, visible_indices


@pytest.mark.parametrize(
    ("env", "seen"),
    [
        ({}, "abcd"),
        ({"HIP_VISIBLE_DEVICES": "3,1"}, "db"),
        ({"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "2"}, "c"),
        ({"HIP_VISIBLE_DEVICES": "0,7,1"}, "a"),
        ({"ROCR_VISIBLE_DEVICES": "2,3", "HIP_VISIBLE_DEVICES": "1"}, "d"),
        ({"ROCR_VISIBLE_DEVICES": "GPU-000000000000000C,0"}, "ca"),
    ],
)
def test_rocr_chooses_first_and_hip_numbers_what_is_left(env, seen):
    gpus = [Gpu(name, uuid=f"GPU-{name:0>16}", gfx="gfx942") for name in "abcd"]
    assert "".join(gpu.name for gpu in seen_by("rocm", Machine(gpus=tuple(gpus)), env)) == seen


@pytest.mark.parametrize(
    ("value", "indices"),
    [
        (None, [0, 1, 2]),
        ("", []),
        ("2,0", [2, 0]),
        ("0,7,1", [0]),
        ("1,-1,0", [1]),
        ("1,1", []),
        ("GPU-b1,GPU-a", [1, 0]),
        ("GPU-b", []),
        ("NoDevFiles", []),
    ],
)
def test_cuda_visible_devices(value, indices):
    gpus = [Gpu(uuid=uuid) for uuid in ("GPU-a0", "GPU-b1", "GPU-b2")]
    assert (
        visible_indices(gpus, {} if value is None else {"CUDA_VISIBLE_DEVICES": value}) == indices
    )
