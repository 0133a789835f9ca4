"""Test the fatbin reader, on nvcc's output where it is installed."""

import shutil
import subprocess

import pytest

from entrypoint.engines.vllm.install.fatbin import FatbinError, baseline, read_kernels

NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


@pytest.mark.parametrize(
    ("targets", "options"),
    [
        (["sm_80", "sm_89", "sm_90a", "compute_90"], []),
        (["sm_75", "sm_120", "sm_100f"], ["-Xfatbin", "-compress-all"]),
    ],
)
def test_objects_built_for_known_targets(targets, options, tmp_path, require):
    require(not NVCC and "needs nvcc 12.9 or later")
    (tmp_path / "k.cu").write_text("__global__ void k(int *x) { *x = 1; }")
    codes = [f"-gencode=arch=compute_{t.partition('_')[2]},code={t}" for t in targets]
    build = [NVCC, "-shared", "-Xcompiler", "-fPIC", "--cudart=shared", "--no-device-link"]
    subprocess.run([*build, *codes, *options, "-o", "k.so", "k.cu"], cwd=tmp_path, check=True)
    with (tmp_path / "k.so").open("rb") as file:
        kernels = read_kernels(file)
    assert set(kernels.targets) == set(targets)
    assert kernels.cuda_major >= 12


def test_a_stray_unit_does_not_cover_every_gpu():
    usual, stray = frozenset({"sm_80", "sm_86", "sm_90"}), frozenset({"sm_52", "compute_52"})
    assert baseline([usual, stray, usual, *[frozenset({"sm_90a"})] * 5]) == (
        "sm_80",
        "sm_86",
        "sm_90",
    )


def test_a_file_that_is_no_library():
    with open(__file__, "rb") as file, pytest.raises(FatbinError, match="ELF"):
        read_kernels(file)
