"""Findings are printed as text or as JSON fields, and no text can forge a line."""

import json

from entrypoint.core import report
from entrypoint.util.units import GIB
from support.models import model
from support.planning import gpu, gpu_node, plan, run


def as_json(planned, code):
    findings = json.loads(json.dumps(report.plan_as_json(planned.plan)))["findings"]
    return next(finding for finding in findings if finding["code"] == code)


def test_a_findings_fix_numbers_and_basis_are_fields():
    planned = plan(gpu_node(gpu()), model("llama-8b"), "--max-model-len", 131072)
    finding = as_json(planned, "memory.kv-cache")
    assert finding["actions"] == [
        {"kind": "set-flag", "name": "--max-model-len", "values": ["auto"]}
    ]
    # The cache takes 128 KiB per token.
    assert (finding["numbers"]["context"], finding["numbers"]["needed"]) == (131072, 16 * GIB)
    assert "0.27.1" in finding["basis"]


def test_a_fix_in_the_manifest_is_typed_too():
    planned = plan(gpu_node(gpu(), gpu(), shm="64Mi"), model("llama-8b"), "-tp", 2)
    (action,) = as_json(planned, "shm.small")["actions"]
    assert (action["kind"], action["path"]) == ("mount-empty-dir", "/dev/shm")


def test_log_lines_can_be_json(model_args, recorder_env):
    lines = run(
        *model_args, env=recorder_env | {"PREFLIGHT_LOG_FORMAT": "json"}
    ).stderr.splitlines()
    assert [json.loads(line)["code"] for line in lines][-1] == "exec"


def test_text_cannot_forge_a_line(recorder_env):
    result = run("-m", "/x\n[preflight] forged \x1b[2J.gguf", env=recorder_env)
    assert "\n[preflight] forged" not in result.stderr
    assert "\x1b" not in result.stderr
