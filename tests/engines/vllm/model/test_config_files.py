"""A start reads config.json or params.json, whichever its vLLM would."""

import pytest

from support.checkpoints import roomy_node
from support.planning import plan


@pytest.mark.parametrize(
    ("version", "flags", "consolidated", "length"),
    [
        ("0.32.0", [], True, 131072),
        ("0.32.0", ["--config-format", "hf"], True, 32768),
        ("0.32.0", [], False, 32768),
        ("0.32.0", ["--config-format", "mistral"], False, 131072),
        ("0.15.1", [], False, 131072),
        ("0.11.2", [], True, 32768),
        ("0.11.2", ["--config-format", "mistral"], True, 131072),
    ],
)
def test_params_json_is_read_where_vllm_reads_it(
    both_configs, version, flags, consolidated, length
):
    if not consolidated:
        (both_configs / "consolidated.safetensors").unlink()
    assert plan(roomy_node(version), both_configs, *flags).memory.context == length
    longer = plan(roomy_node(version), both_configs, *flags, "--max-model-len", 65536)
    assert longer.refused == (length < 65536)


def test_an_undated_vllm_may_read_either_config(both_configs):
    planned = plan(roomy_node("0.1.dev1"), both_configs, "--max-model-len", 200_000)
    assert not planned.refused
    assert "either" in planned.said("model.estimated")


def test_a_config_that_another_parser_reads_is_not_judged(folder):
    (folder / "config.json").unlink()
    assert plan(roomy_node(), folder).refusal("model.no-config")
    assert "model.no-config" not in plan(roomy_node(), folder, "--config-format", "plugin").codes()
    (folder / "model_index.json").write_text("{}")
    assert not plan(roomy_node(), folder).refused
