import json
import re

import pytest
import yaml

from lab.models import CHAT, checkpoint, sparse_gguf
from lab.pod import GIB, Pod, limited
from lab.server import LAUNCHER
from lab.vllm import OLD, vllm_env
from support.cases import CASES, small_cpu_pod
from support.models import model
from support.planning import gpu, run
from support.saving import SAVED_AS

SMALL_POD = CASES / "small-cpu-pod.yaml"
CPU_IMAGE, CUDA_IMAGE = "vllm/vllm-openai-cpu:v0.32.0", "vllm/vllm-openai:v0.27.1"
LIMITS = {"limits": {"cpu": "2", "memory": "4Gi"}}


def check(manifest, *options, status=0):
    text = manifest if isinstance(manifest, str) else yaml.safe_dump_all(manifest)
    result = run("check", "-", "--json", *options, input=text, env={"VLLM_PORT": "tcp://leaked"})
    assert result.returncode == status, result.stdout + result.stderr
    plans = json.loads(result.stdout)["plans"]
    assert not any(
        codes(plan, "rule.failed") or "VLLM_PORT" in plan["env"]["unset"] for plan in plans
    )
    return plans


def codes(plan, prefix=""):
    return {f["code"]: f for f in plan["findings"] if f["code"].startswith(prefix)}


def pod(spec=None, **container):
    containers = [
        {"name": "server", "image": CPU_IMAGE, "args": ["/m"], "resources": LIMITS} | container
    ]
    return {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": containers} | (spec or {})}


def machine_file(tmp_path, **machine):
    (tmp_path / "node.json").write_text(json.dumps(machine))
    return "--machine", tmp_path / "node.json"


def test_a_manifest_from_mixed_advice_gets_each_fix_with_its_line():
    found = codes(check(SMALL_POD.read_text())[0])
    assert "--log-level" in found["args.removed"]["message"]
    assert "<stdin>:14" in found["dtype.cpu-float16"]["fix"]
    (edit,) = found["manifest.liveness"]["edits"]
    assert (edit["line"], yaml.safe_load(edit["yaml"])["startupProbe"]["httpGet"]["port"]) == (
        30,
        8000,
    )
    assert f"{SMALL_POD}:14: in args, replace it with" in run("check", SMALL_POD).stdout


@pytest.mark.parametrize("way", SAVED_AS)
def test_however_it_is_saved(way, tmp_path):
    (tmp_path / "m.yaml").write_bytes(SAVED_AS[way](SMALL_POD.read_text()))
    (saved,) = json.loads(run("check", tmp_path / "m.yaml", "--json").stdout)["plans"]
    assert saved["argv"] == check(SMALL_POD.read_text())[0]["argv"]


def test_an_upgrade_can_be_rehearsed(tmp_path):
    node = machine_file(tmp_path, vllm={"version": "0.32.0"}, memory={"limit": "64Gi"})
    (plan,) = check(SMALL_POD.read_text(), *node, "--model", model())
    assert "--swap-space=0.5" not in plan["argv"]
    assert "4.00 GiB" in codes(plan)["machine"]["message"]
    assert re.search(r"requests: \{memory: \d+[MG]i", codes(plan)["manifest.memory"]["fix"])


def test_a_cuda_image_without_a_gpu_is_refused():
    (plan,) = check((CASES / "compose-embedder.yaml").read_text(), status=78)
    assert "vllm-openai-cpu" in codes(plan)["gpu.none"]["fix"]


@pytest.mark.parametrize(
    "more",
    [
        {"gpus": "all"},
        {"runtime": "nvidia"},
        {
            "deploy": {
                "resources": {"reservations": {"devices": [{"capabilities": ["gpu"], "count": 1}]}}
            }
        },
        {"deploy": {"resources": {"reservations": {"devices": [{"device_ids": ["3"]}]}}}},
    ],
)
def test_composes_ways_to_give_a_gpu(more):
    service = {"image": CUDA_IMAGE, "command": "--model ${MODEL} --port ${PORT:-81}"} | more
    (plan,) = check([{"services": {"db": {"image": "postgres"}, "llm": service}}])
    assert plan["argv"][-2:] == ["--port", "81"]


def test_the_gpu_count_is_the_manifests_and_the_card_the_nodes(tmp_path):
    node = machine_file(tmp_path, gpus=[gpu()] * 8)
    manifest = pod(image=CUDA_IMAGE, resources={"limits": {"nvidia.com/gpu": 1}})
    (plan,) = check([manifest], *node, "--model", model("qwen-72b"), status=78)
    assert "memory.weights" in codes(plan)


def test_shared_memory_comes_with_its_volume():
    manifest = pod(args=["/m", "-pp", "2"])
    mount, volume = codes(check([manifest], status=78)[0])["shm.small"]["edits"]
    manifest["spec"]["containers"][0]["volumeMounts"] = yaml.safe_load(mount["yaml"])
    manifest["spec"]["volumes"] = yaml.safe_load(volume["yaml"])
    assert "shm.small" not in codes(check([manifest])[0])


@pytest.mark.parametrize(
    ("image", "local"),
    [(CPU_IMAGE, model), ("ghcr.io/ggml-org/llama.cpp:server", lambda: sparse_gguf("jamba"))],
)
def test_says_how_much_to_request_where_there_is_no_limit(image, local):
    manifest = [pod(image=image, resources={})]
    assert "model.not-checked" in codes(check(manifest)[0])
    assert "manifest.memory" in codes(check(manifest, "--model", local())[0])


def test_lists_documents_and_every_workload():
    template = {"template": {"spec": pod()["spec"]}}
    items = [{"kind": kind, "spec": template} for kind in ("Deployment", "StatefulSet")]
    assert len(check([{"kind": "List", "items": items}, pod(), {"kind": "Service"}])) == 3


def test_a_service_is_merged_with_its_runtime():
    container = pod(args=["--port=8080", "--served-model-name={{.Name}}", "--seed=1"])["spec"]
    formats = {"supportedModelFormats": [{"name": "vLLM", "autoSelect": True}]}
    runtime = {
        "kind": "ClusterServingRuntime",
        "metadata": {"name": "r"},
        "spec": container | formats,
    }
    own = {
        "modelFormat": {"name": "vLLM"},
        "args": ["--seed=2"],
        "resources": {"limits": {"cpu": 1}},
    }
    service = {
        "kind": "InferenceService",
        "metadata": {"name": "chat"},
        "spec": {"predictor": {"model": own}},
    }
    (plan,) = check([runtime, service])
    assert plan["argv"][2:7] == [
        "/mnt/models",
        "--port=8080",
        "--served-model-name=chat",
        "--seed=1",
        "--seed=2",
    ]
    assert "quota 1; memory limit 4.00 GiB" in codes(plan)["machine"]["message"]
    assert "its runtime" in codes(check([service])[0])["manifest.not-checked"]["message"]


@pytest.mark.parametrize(
    ("command", "bypasses"),
    [
        (["vllm", "serve"], False),
        (["sh", "-c", 'cd /; exec vllm serve \\\n "$@" > log', "sh"], False),
        (["python3", "-m", "vllm.entrypoints.openai.api_server", "--model"], True),
        (["/opt/venv/bin/vllm", "serve"], True),
    ],
)
def test_a_command_that_bypasses_the_launcher(command, bypasses):
    (plan,) = check([pod(command=command)])
    assert ("manifest.bypass" in codes(plan), "/m" in plan["argv"]) == (bypasses, True)


@pytest.mark.parametrize(
    ("probes", "found"),
    [
        ({"livenessProbe": {"httpGet": {"port": 8000}}}, ["manifest.liveness"]),
        (
            {
                "livenessProbe": {"httpGet": {"port": "http"}},
                "startupProbe": {"failureThreshold": 99},
            },
            [],
        ),
        (
            {"startupProbe": {"httpGet": {"port": 8000}, "failureThreshold": 6}},
            ["manifest.liveness"],
        ),
        ({"readinessProbe": {"tcpSocket": {"port": 8080}}}, ["manifest.port"]),
    ],
)
def test_probes(probes, found):
    (plan,) = check([pod(ports=[{"name": "http", "containerPort": 8000}], **probes)])
    assert list(codes(plan, "manifest.")) == found


def test_values_come_from_config_maps_and_secrets_stay_unknown():
    data = {"model.yaml": "name: chat", "SEQS": "3"}
    env = [
        {"name": "PREFLIGHT_CONFIG", "value": "/etc/llm/model.yaml"},
        {"name": "LENGTH", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
        {"name": "HF_TOKEN", "value": "hf_secret"},
    ]
    manifest = pod(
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
    (plan,) = check([{"kind": "ConfigMap", "metadata": {"name": "c"}, "data": data}, manifest])
    assert {"--max-num-seqs=3", "chat"} <= set(plan["argv"])
    assert "--max-model-len" in codes(plan)["manifest.not-checked"]["message"]
    assert "hf_secret" not in json.dumps(plan)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not a Kubernetes or Compose manifest"),
        ("Dear reader", "not a Kubernetes or Compose manifest"),
        ("a: [", "not valid YAML"),
        (json.dumps(pod(image="nginx")), "no LLM container"),
        ("kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n", "unrendered template"),
        ("kind: Pod\nimage: {{ image }}\n", "unrendered template"),
        ("kind: Kustomization", "kubectl kustomize"),
        (json.dumps(pod(args="--model /m")), "`args` must be a list"),
    ],
)
def test_what_cannot_be_checked_gets_one_line(text, said):
    result = run("check", "-", input=text)
    assert (result.returncode, result.stderr.count("\n"), said in result.stderr) == (2, 1, True)


@pytest.mark.vllm_old
def test_chooses_the_flags_of_a_real_start_in_that_pod(pods, tmp_path):
    args, env = small_cpu_pod(checkpoint(CHAT))
    with limited(Pod(4 * GIB)) as cgroups:
        program, *words = cgroups.command([LAUNCHER, "plan", "--json", *args])
        real = json.loads(run(*words, launcher=program, env=vllm_env(OLD, **env)).stdout)
    flags = yaml.safe_load(run("snapshot").stdout)["cpu"]["flags"]
    node = machine_file(tmp_path, cpu={"flags": flags})
    (checked,) = check(SMALL_POD.read_text(), "--model", checkpoint(CHAT), *node)
    assert checked["argv"][3:] == real["argv"][3:]
    assert (
        checked["env"]["set"]["VLLM_CPU_KVCACHE_SPACE"]
        == real["env"]["set"]["VLLM_CPU_KVCACHE_SPACE"]
    )
