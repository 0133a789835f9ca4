"""Sizes and counts mean what they mean on the platforms that write them."""

import pytest

from entrypoint.util.units import largest, parse_cpu_list, parse_cpus, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("128974848", 128_974_848),
        ("129e6", 129_000_000),
        ("129M", 129_000_000),
        ("123Mi", 128_974_848),
    ],
)
def test_memory_is_read_as_kubernetes_reads_it(text, size):
    """Kubernetes' manual gives these spellings for roughly the same amount."""
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["2g", "2gb", "2048m", "2097152k"])
def test_dockers_suffixes_are_powers_of_two(text):
    assert parse_size(text, binary=True) == 2**31


@pytest.mark.parametrize("text", ["", "lots", "-1Gi", "1Xi", "1Gi 2", "1.2.3"])
def test_what_is_no_size_is_unknown(text):
    assert parse_size(text) is None


def test_cpus_are_read_as_kubernetes_reads_them():
    assert [parse_cpus(text) for text in ("0.1", "100m", "2", "2Gi")] == [0.1, 0.1, 2, None]


def test_a_cpu_list_is_read_in_the_kernels_format():
    assert parse_cpu_list("0-2,7,12-14") == {0, 1, 2, 7, 12, 13, 14}
    assert [parse_cpu_list(text) for text in ("", "0-", "all")] == [None] * 3


@pytest.mark.parametrize("step", [1, 3, 8])
def test_the_search_for_the_largest_fit_agrees_with_trying_each(step):
    for most in range(1, 20):
        for limit in range(22):
            expected = max(size for size in (*range(0, most, step), most) if size <= limit)
            assert largest(most, step, limit.__ge__) == expected
