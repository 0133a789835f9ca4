"""The fatbin reader and the source scan, on nvcc's output and on official wheels."""

import shutil
import subprocess

import pytest

from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.facts import Vllm
from entrypoint.engines.vllm.install.fatbin import FatbinError, baseline, read_kernels
from entrypoint.engines.vllm.install.packages import Site
from entrypoint.engines.vllm.install.probe import read_vllm
from entrypoint.engines.vllm.install.release import Release
from lab.vllm import official_wheel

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


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("version", "cubins", "cuda"),
    [
        ("0.4.1", "70 75 80 86 89 90", "12.0"),
        ("0.6.4.post1", "70 75 80 86 89 90", "12.0"),
        ("0.11.2", "70 75 80 89 90 100 120", "12.0"),
        ("0.27.1", "75 80 86 89 90 100 120", "13.0"),
        ("0.35.0", "75 80 86 89 90 100 120", "13.0"),
    ],
)
def test_official_wheels(version, cubins, cuda):
    install, _ = read_vllm(Site((str(official_wheel(version)),)), {})
    assert (install.version, install.device, install.cuda) == (version, "cuda", cuda)
    assert [t[3:] for t in install.kernels if t.startswith("sm_")] == cubins.split()
    assert install.edited is False
    told = Release(Vllm(version=version))
    assert set(install.flags) <= told.spellings
    signed = [trait for trait in vars(traits).values() if getattr(trait, "sign", None)]
    assert {t.sign.name for t in signed if told.has(t).yes} == set(install.traits)
