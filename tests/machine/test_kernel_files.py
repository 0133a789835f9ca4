"""The kernel's small text files are read in the kernel's units."""

import pytest

from entrypoint.machine.kernel_files import counters_of, held_bytes, sizes_of, text_of
from support.trees import tree


def test_a_file_that_cannot_be_read_is_empty(tmp_path):
    assert [text_of(tmp_path / "absent"), text_of(tmp_path)] == ["", ""]


def test_the_kernels_kb_is_1024_bytes_and_a_count_is_no_size(tmp_path):
    tree(tmp_path, {"meminfo": "MemTotal:        2048 kB\nHugePages_Total:       4\n"})
    assert sizes_of(tmp_path / "meminfo") == {"MemTotal": 2 * 2**20}


@pytest.mark.parametrize(
    "stat",
    [
        "rss 1\nshmem 2\ntotal_cache 700\ntotal_rss 100\ntotal_shmem 50\n",
        "anon 100\nfile 700\nshmem 50\n",
    ],
    ids=["v1", "v2"],
)
def test_anonymous_and_tmpfs_pages_are_held_and_the_page_cache_is_not(tmp_path, stat):
    """In cgroup v1, only the counters that start with `total_` include the cgroups below."""
    tree(tmp_path, {"memory.stat": stat})
    assert held_bytes(counters_of(tmp_path / "memory.stat")) == 100 + 50
