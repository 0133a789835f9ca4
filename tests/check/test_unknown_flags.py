"""Each flag that an engine does not list is named once."""

import pytest

from support.checking import LLAMA, check_one, pod


def unknown(manifest):
    findings = check_one(manifest).plan["findings"]
    return [each["fix"] for each in findings if each["code"] == "args.unknown"]


def test_the_finding_with_an_edit_replaces_the_engines_own():
    (fix,) = unknown(pod(image=LLAMA, args=["-m", "/m.gguf", "--ctx-sise", "9"]))
    assert "`--ctx-size 9`" in fix


def test_a_finding_about_a_longer_flag_does_not_hide_one():
    assert len(unknown(pod(args=["org/m", "--swap-space=4", "--swap-spa=4"]))) == 1


@pytest.mark.parametrize("typed", ["--max_modle_len=9", "--Max-Model-Len=9"])
def test_case_and_separators_do_not_count(typed):
    (fix,) = unknown(pod(args=["org/m", typed]))
    assert "`--max-model-len=9`" in fix
