"""Test that each start in the table of repairs is repaired."""

import pytest

from support.vllm_repairs import REPAIRS


@pytest.mark.parametrize(("code", "start"), REPAIRS, ids=[code for code, _ in REPAIRS])
def test_a_start_is_repaired_and_launches(code, start, tmp_path):
    planned = start.planned(tmp_path)
    assert code in planned.codes("change"), planned.findings
    assert not planned.refused
