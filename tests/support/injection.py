"""The real kustomize applies deploy/inject to these workloads."""

import pytest

from lab.deploy import injected
from support.checking import LLAMA, MODULE, pod

LABEL = {"llm-entrypoint/inject": "true"}
PROGRAM = "/llm-entrypoint/bin/llm-entrypoint"
PROXY = {"name": "proxy", "image": "nginx", "args": ["--port=80"]}
LOGGER = {"name": "logger", "image": "busybox", "command": ["tail", "-f", "/log"]}


def spec(*before, after=(), pod_fields=None, **container):
    own = pod(pod_fields, **container)["spec"]
    return own | {"containers": [*before, *own["containers"], *after]}


def with_empty_keys():
    """Return a pod spec with null keys, which a Helm chart renders when a condition is false."""
    own = spec(pod_fields={"volumes": None, "initContainers": None})
    own["containers"][0] |= {"volumeMounts": None, "securityContext": None}
    return own


SPECS = {
    "plain": spec(),
    "module": spec(command=MODULE, args=["--model", "org/m"]),
    "path": spec(image=LLAMA, command=["/app/llama-server"], args=["-m", "/m.gguf"]),
    "script": spec(command=["sh", "-c", "cd /; exec vllm serve org/m"], args=None),
    "script-in-args": spec(args=["sh", "-c", "vllm serve org/m"]),
    "mirrored": spec(image="corp/serving:7", args=["org/m", "--max-model-len", "99"]),
    "sidecar-after": spec(after=[PROXY]),
    "sidecar-before": spec(PROXY, after=[LOGGER]),
    "empty-keys": with_empty_keys(),
    "furnished": spec(
        env=[{"name": "A", "value": "1"}, {"name": "A", "value": "on"}],
        volumeMounts=[{"name": "llm-entrypoint-models", "mountPath": "/m"}],
        pod_fields={
            "volumes": [{"name": "llm-entrypoint-models", "emptyDir": {}}],
            "initContainers": [LOGGER],
        },
    ),
}
MISTAKES = {
    "third": spec(PROXY, LOGGER),
    "third-behind-a-command": spec(LOGGER, PROXY),
    "module-in-a-script": spec(command=["sh", "-c", " ".join(MODULE) + " --model a/m"], args=None),
    "own-program": spec(image="corp/serving:7", command=["/srv/run"], args=["--fast"]),
}
USERS = {
    "root": {"runAsUser": 0, "privileged": True, "capabilities": {"add": ["SYS_NICE"]}},
    "non-root": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
}
KINDS = ("Deployment", "DeploymentConfig", "Rollout", "StatefulSet", "DaemonSet", "Job", "Pod")


def workload(name, pod_spec, kind="Deployment", labels=LABEL):
    head = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": labels}}
    return head | {"spec": pod_spec if kind == "Pod" else {"template": {"spec": pod_spec}}}


def spec_of(item):
    return item["spec"] if item["kind"] == "Pod" else item["spec"]["template"]["spec"]


LEFT_ALONE = [
    workload("unlabelled", spec(), labels={"app": "chat"}),
    workload("switched-off", spec(), labels={"llm-entrypoint/inject": "false"}),
    workload("other-kind", spec(), "LeaderWorkerSet"),
    {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "service", "labels": LABEL}},
]


@pytest.fixture(scope="module")
def injected_objects(tmp_path_factory):
    items = [workload(name, each) for name, each in (SPECS | MISTAKES).items()]
    items += [workload(name, spec(securityContext=each)) for name, each in USERS.items()]
    items += [workload(kind.lower(), spec(), kind) for kind in KINDS]
    result = injected([*items, *LEFT_ALONE], tmp_path_factory.mktemp("inject"))
    assert len(result) == len(items) + len(LEFT_ALONE)
    return {item["metadata"]["name"]: item for item in result}
