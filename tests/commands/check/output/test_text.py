"""The report for people has the problems first and the totals last."""

import pytest

from support.checking import check


@pytest.mark.usefixtures("repository")
def test_problems_come_first_and_the_totals_last():
    result = check(".", "a/warned.yml")
    lines = result.text.splitlines()
    assert (result.status, "ERROR gpu.none" in lines[1]) == (78, True)
    assert result.text.count("unrendered template") == 1
    assert lines[-1] == (
        "2 containers in 6 files (3 with no engine passed over):"
        " 1 refused, 1 warned, 0 sized, 3 not checked"
    )
    assert "not-checked" not in check(".", "--quiet").text
