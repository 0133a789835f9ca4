"""A Compose service's fields become a container's."""

from support.checking import check_one, stack


def test_a_limit_from_an_unset_variable_is_reported():
    result = check_one(stack(a={"command": "org/m", "gpus": "all", "mem_limit": "${MEMORY}"}))
    assert "the memory limit" in result.finding("manifest.not-checked")["message"]
