"""The CPUs' features and cores are read from the kernel's files."""

import pytest

from entrypoint.machine.host import cpu_flags, cpu_list, physical_cores
from support.trees import tree


@pytest.mark.parametrize("line", ["flags\t\t: fp bf16", "Features\t: fp bf16"])
def test_cpu_features_on_both_architectures(tmp_path, line):
    assert cpu_flags(tree(tmp_path, {"proc/cpuinfo": f"processor: 0\n{line}\n"})) == ("fp", "bf16")


def test_sibling_threads_are_one_core(tmp_path):
    siblings = {
        f"sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list": n % 2 for n in range(4)
    }
    assert physical_cores([0, 1, 2, 3], tree(tmp_path, siblings)) == 2
    assert cpu_list([0, 1, 2, 8]) == "0-2,8"
