"""Test the flags with which llama-server reads a file."""

import pytest

from support.llama import FILE_FAULTS, named_files
from support.llama_plans import plan_with_flags
from support.planning import SERIOUS, described_here


@pytest.mark.parametrize(("faulty", "near_miss"), FILE_FAULTS)
def test_a_bad_path_is_refused_only_on_this_machine(faulty, near_miss, tmp_path):
    faulty, near_miss = (
        flags.replace("DIR", named_files(tmp_path)) for flags in (faulty, near_miss)
    )
    assert plan_with_flags(faulty, source=described_here).refusal("args.path")
    assert not plan_with_flags(near_miss, source=described_here).refused
    assert plan_with_flags(faulty).codes(*SERIOUS) == []


def test_half_of_tls_warns():
    assert "plain HTTP" in plan_with_flags("--ssl-key-file /k").said("args.conflict")
