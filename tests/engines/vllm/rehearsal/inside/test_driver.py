"""NVIDIA's own Python binding reads the pretended card."""

import subprocess
import sys

READS = """\
import ctypes, sys
from entrypoint.engines.vllm.rehearsal.inside import driver
driver.pretend(driver.PretendedCard("NVIDIA L4", (8, 9), 2**34, 2), sys.argv[1])
from pynvml import *
nvmlInit()
last = nvmlDeviceGetHandleByIndex(nvmlDeviceGetCount() - 1)
print(nvmlDeviceGetIndex(last), nvmlDeviceGetName(last), nvmlDeviceGetCudaComputeCapability(last))
print(nvmlDeviceGetMemoryInfo(last).total, bool(ctypes.CDLL("libcuda.so.1")))
nvmlDeviceGetHandleByIndex(2)
"""


def test_the_card_has_its_name_capability_memory_and_count(tmp_path):
    command, env = [sys.executable, "-c", READS, tmp_path], {"LD_LIBRARY_PATH": tmp_path}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert result.stdout.splitlines() == ["1 NVIDIA L4 (8, 9)", f"{2**34} True"]
    assert "NVMLError_InvalidArgument" in result.stderr
