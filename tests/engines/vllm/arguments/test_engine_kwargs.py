"""Test how the model file's keys become vLLM's flags."""

import pytest

from support.models import model
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize(("version", "task"), [("0.6.4", "embedding"), ("0.8.5", "embed")])
def test_a_model_files_usecase_becomes_this_versions_task(version, task, tmp_path):
    (tmp_path / "m.yaml").write_text("usecase: embed")
    planned = plan(gpu_node(gpu(), version=version), model(), PREFLIGHT_CONFIG=tmp_path / "m.yaml")
    assert planned.value("--task") == task
