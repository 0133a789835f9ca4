"""Test the repairs of llama-server's arguments."""

import pytest

from support.llama import sized


@pytest.mark.parametrize(
    ("given", "planned"),
    [
        (["-c", "8k"], ["-c", "8192"]),
        (["--ctx-size=2048"], ["--ctx-size", "2048"]),
        (["-cram", "1Gi"], ["-cram", "1024"]),
        (["-t", "2000m"], ["-t", "2"]),
        (["-c 512 --jinja"], ["-c", "512", "--jinja"]),
        (["--model_name", "chat"], ["--alias", "chat"]),
        (["--brand-new", "1"], ["--brand-new", "1"]),
    ],
)
def test_arguments_are_repaired_or_passed(given, planned):
    assert list(sized("gemma2", "64Gi", *given).argv[3 : 3 + len(planned)]) == planned


def test_a_quantised_value_cache_without_flash_attention_is_refused():
    assert sized("gemma2", "8Gi", "-ctv", "q8_0", "-fa", "off").refusal("args.conflict")
