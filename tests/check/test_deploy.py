"""Everything that we ship for others to apply."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

from lab.llama import conda_prefix
from lab.models import sparse_gguf
from support.models import model
from support.planning import gpu, run

ROOT = Path(__file__).parents[2]
DEPLOY, KSERVE_SCHEMAS = ROOT / "deploy", ROOT.parent / "shared/data/kserve-crds"
SOURCES = sorted(str(path.relative_to(DEPLOY)) for path in DEPLOY.rglob("*.yaml"))
KUBERNETES = [source for source in SOURCES if source != "compose.yaml"]


def tool(name):
    return conda_prefix("manifest-tools", "kustomize", "actionlint") / "bin" / name


def rendered(source):
    if not source.endswith("kustomization.yaml"):
        return (DEPLOY / source).read_text()
    return subprocess.check_output(
        [tool("kustomize"), "build", (DEPLOY / source).parent], text=True
    )


def objects(source):
    return list(yaml.safe_load_all(rendered(source)))


def plans(source, *options):
    result = run("check", "-", "--json", *options, input=rendered(source))
    assert result.returncode == 0, result.stdout
    found = json.loads(result.stdout)["plans"]
    assert [
        f for plan in found for f in plan["findings"] if f["level"] in ("warning", "error")
    ] == []
    return found


@pytest.mark.parametrize("source", SOURCES)
def test_is_clean(source):
    assert plans(source)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("engine", ["vllm", "llama-server"])
def test_each_runtimes_merged_command_line_is_planned(engine, device, tmp_path):
    (tmp_path / "node.json").write_text(json.dumps({"gpus": [gpu()]}))
    local = model() if engine == "vllm" else sparse_gguf("qwen3-0.6b")
    (plan,) = plans(
        f"kserve/{engine}-{device}.yaml", "--model", local, "--machine", tmp_path / "node.json"
    )
    assert (plan["engine"], plan["memory"]["context"] >= 8192) == (engine, True)
    assert {"/mnt/models", "8080", f"chat-{engine}-{device}"} <= set(plan["argv"])


def test_openshift_assigns_the_uid():
    assert "runAsUser" in rendered("kserve/kustomization.yaml")
    assert "runAsUser" not in rendered("openshift/kustomization.yaml")


def closed(schema):
    """With unknown keys refused."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items() if key != "pattern"}
    lists_keys = schema.get("type") == "object" and "properties" in schema
    return {"additionalProperties": False} | inner if lists_keys else inner


@pytest.mark.skipif(not KSERVE_SCHEMAS.is_dir(), reason="needs KServe's CRDs beside the checkout")
def test_kserve_objects_fit_their_schemas():
    crds = [
        yaml.load(path.read_text(), yaml.CSafeLoader)["spec"] for path in KSERVE_SCHEMAS.iterdir()
    ]
    schemas = {
        (crd["names"]["kind"], f"{crd['group']}/{version['name']}"): version["schema"][
            "openAPIV3Schema"
        ]
        for crd in crds
        for version in crd["versions"]
    }
    ours = [
        item for source in KUBERNETES for item in objects(source) if "kserve" in item["apiVersion"]
    ]
    for item in ours:
        # A service's spec is its config's.
        kind = item["kind"] + "Config" * (item["kind"] == "LLMInferenceService")
        validator = jsonschema.Draft4Validator(closed(schemas[kind, item["apiVersion"]]))
        validator.validate(item)
        assert not validator.is_valid(item | {"spec": item["spec"] | {"misspelt": 1}})
    assert len({item["kind"] for item in ours}) == 4


def test_other_objects_fit_kubernetes_schema():
    ours = [
        item
        for source in KUBERNETES
        for item in objects(source)
        if "kserve" not in item["apiVersion"]
    ]
    for item in ours:
        # LeaderWorkerSet's own schema is on no registry; its pods are plain ones.
        group = item["spec"].get("leaderWorkerTemplate", {})
        pods = [
            {"apiVersion": "v1", "kind": "Pod"} | group[key] for key in group if "Template" in key
        ]
        for each in pods or [item]:
            kubernetes_validate.validate(each, "1.33", strict=True)
    assert {item["kind"] for item in ours} == {
        "Deployment",
        "Service",
        "PersistentVolumeClaim",
        "LeaderWorkerSet",
    }


def test_the_compose_file_fits_its_schema():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "compose-spec"]
    assert subprocess.run([*command, DEPLOY / "compose.yaml"]).returncode == 0


def test_the_workflow_passes_actionlint():
    assert subprocess.run([tool("actionlint"), *ROOT.glob(".github/workflows/*")]).returncode == 0
