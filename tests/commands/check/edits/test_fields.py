"""A container's variables, resources and volumes are edited into valid ones."""

import pytest
import yaml

from support.check_process import checked_plans, cpu_pod, findings_by_code
from support.checking import ALL_GPUS, as_text, check_one, patched, stack
from support.compose import compose_config
from support.models import model
from support.trees import tree


def test_shared_memory_comes_with_its_volume():
    manifest = cpu_pod(args=["/m", "-pp", "2"])
    mount, volume = findings_by_code(checked_plans([manifest], status=78)[0])["shm.small"]["edits"]
    manifest["spec"]["containers"][0]["volumeMounts"] = yaml.safe_load(mount["yaml"])
    manifest["spec"]["volumes"] = yaml.safe_load(volume["yaml"])
    assert "shm.small" not in findings_by_code(checked_plans([manifest])[0])


def test_compose_takes_our_edits_of_memory(tmp_path):
    resources = {
        "limits": {"memory": "1g"},
        "reservations": {"devices": [{"capabilities": ["gpu"]}]},
    }
    manifests = [
        stack(a={"command": "org/m", "mem_limit": "1g", "deploy": {"resources": resources}})
    ]
    for code in ("manifest.memory-limit", "manifest.memory"):
        finding = check_one(manifests, "--gpu=L4", "--model", model()).finding(code)
        manifests = patched(manifests, finding["edits"])
    services = compose_config(tree(tmp_path, {"compose.yaml": as_text(manifests)}))
    read = services["a"]["deploy"]["resources"]
    assert int(read["limits"]["memory"]) >= int(read["reservations"]["memory"]) > 2**32


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"A": "1"}, {"A": "1", "VLLM_LOGGING_LEVEL": "A$$1"}),
        (["A=1"], ["A=1", "VLLM_LOGGING_LEVEL=A$$1"]),
    ],
)
def test_a_dollar_sign_is_escaped_in_a_compose_variable(before, after):
    """Compose reads `$$` as one dollar sign, and a single one as the start of a variable."""
    service = {
        "image": "vllm/vllm-openai:v0.9.1",
        "command": ["org/m", "--log-level", "A$$1"],
        "environment": before,
    }
    manifest = stack(a=service | ALL_GPUS)
    (mended,) = patched([manifest], check_one(manifest).finding("args.removed")["edits"])
    assert mended["services"]["a"]["environment"] == after
