"""A container's variables come from ConfigMaps, Secrets and the Downward API."""

import json

import pytest

from support.check_process import checked_plans, cpu_pod, findings_by_code
from support.checking import check_one, pod


def test_values_come_from_config_maps_and_secrets_stay_unknown():
    data = {"model.yaml": "name: chat", "SEQS": "3"}
    env = [
        {"name": "PREFLIGHT_CONFIG", "value": "/etc/llm/model.yaml"},
        {"name": "LENGTH", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
        {"name": "HF_TOKEN", "value": "hf_secret"},
    ]
    manifest = cpu_pod(
        {"volumes": [{"name": "v", "configMap": {"name": "c"}}]},
        args=[
            "/m",
            "--max-num-seqs=$(SEQS)",
            "--max-model-len",
            "$(LENGTH)",
            "--hf-token $(HF_TOKEN)",
        ],
        env=env,
        envFrom=[{"configMapRef": {"name": "c"}}],
        volumeMounts=[{"name": "v", "mountPath": "/etc/llm"}],
    )
    (plan,) = checked_plans(
        [{"kind": "ConfigMap", "metadata": {"name": "c"}, "data": data}, manifest]
    )
    assert {"--max-num-seqs=3", "chat"} <= set(plan["argv"])
    assert "--max-model-len" in findings_by_code(plan)["manifest.not-checked"]["message"]
    assert "hf_secret" not in json.dumps(plan)


@pytest.mark.parametrize(
    ("resource", "divisor", "value"),
    [
        ("limits.cpu", None, "3"),
        ("limits.cpu", "1m", "2500"),
        ("requests.cpu", "100m", "25"),
        ("limits.memory", "1Mi", "8192"),
        ("requests.memory", "1Gi", "2"),
    ],
)
def test_the_downward_api_rounds_up_to_its_divisor(resource, divisor, value):
    source = {"resourceFieldRef": {"resource": resource, "divisor": divisor}}
    manifest = pod(
        args=["org/m", "--seed=$(N)"],
        env=[{"name": "N", "valueFrom": source}],
        resources={"limits": {"cpu": "2500m", "memory": "8Gi"}, "requests": {"memory": "1500Mi"}},
    )
    assert f"--seed={value}" in check_one(manifest).plan["argv"]
