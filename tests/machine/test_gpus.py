"""The real nvidia-ml-py, against a C stand-in for the driver's library."""

import shutil
import subprocess
from pathlib import Path

import pytest

from entrypoint.machine.facts import Gpu
from entrypoint.machine.visibility import visible_indices
from entrypoint.units import GIB
from support.planning import machine_of, run


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory, require):
    require(not shutil.which("cc") and "needs a C compiler")
    folder, source = tmp_path_factory.mktemp("nvml"), Path(__file__).with_name("nvml_stand_in.c")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True
    )
    return lambda case: run("snapshot", env={"LD_LIBRARY_PATH": str(folder), "NVML_CASE": case})


def test_cards_of_two_kinds(snapshot):
    machine = machine_of(snapshot("mixed").stdout)
    assert machine.gpus == (
        Gpu("Card 1", "8.9", 23 * GIB, 9 * GIB, "GPU-1"),
        Gpu("Card 2", "9.0", 47 * GIB, 9 * GIB, "GPU-2"),
    )
    assert (machine.driver, machine.cuda.driver_cuda) == ("580.65.06", "13.0")


@pytest.mark.parametrize(("case", "total"), [("mig", 10 * GIB), ("mig-denied", None)])
def test_mig_slices_stand_for_their_card(snapshot, case, total):
    slices = [(g.uuid, g.total, g.mig, g.unified) for g in machine_of(snapshot(case).stdout).gpus]
    assert slices == [("MIG-102", total, True, False), ("MIG-105", total, True, False)]


@pytest.mark.parametrize("case", ["unified", "unified-zero"])
def test_a_gpu_without_memory_of_its_own(snapshot, case):
    (gpu,) = machine_of(snapshot(case).stdout).gpus
    assert (gpu.unified, gpu.total) == (True, None)


def test_no_driver_means_no_gpus(snapshot):
    assert not machine_of(snapshot("no-driver").stdout).gpus


@pytest.mark.parametrize("case", ["hang", "crash"])
def test_a_sick_driver_costs_one_warning(snapshot, case):
    result = snapshot(case)
    assert (result.returncode, machine_of(result.stdout).gpus) == (0, None)
    assert result.stderr.count("WARNING probe.failed") == 1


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
