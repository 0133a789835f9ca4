"""Test how vLLM's --config file is read."""

import pytest

from support.models import model
from support.planning import plan, vllm_pod
from support.vllm_arguments import ROOMY, planned_flags


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "vllm.yaml").write_text(text, encoding)
        return tmp_path / "vllm.yaml"

    return write


def test_values_in_vllms_config_file_are_the_users(config):
    path = config(f"model: {model('llama-8b')}\nmax_model_len: 4096\ndtype: bfloat16\n")
    planned = plan(vllm_pod("24Gi"), f"--config={path}")
    assert (planned.memory.context, planned.value("--max-model-len")) == (4096, None)
    assert planned.value("--config") == str(path)


def test_a_false_that_vllm_would_drop_becomes_its_flag(config):
    given = ["--config", str(config("enable-prefix-caching: false"))]
    assert planned_flags(given, "0.27.1") == [*given, "--no-enable-prefix-caching"]
    assert planned_flags(given, "0.28.0") == given


@pytest.mark.parametrize(
    ("text", "encoding", "line"),
    [("port: 1\nmax-model-len:\n", "utf-8", 2), ("port: 1", "utf-16", 1), ("a: [", "utf-8", 2)],
)
def test_a_config_file_that_vllm_would_reject_is_refused_with_its_line(
    config, text, encoding, line
):
    path = config(text, encoding)
    assert f"{path}:{line}" in plan(ROOMY, model(), "--config", path).refusal("args.config-file")
