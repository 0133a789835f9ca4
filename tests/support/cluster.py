"""Run pods on the real node, made from the manifests that we ship."""

import json
from dataclasses import dataclass

from entrypoint import __version__
from lab.cluster.node import Node
from lab.cluster.processes import wait_for
from lab.deploy import objects

LAUNCHER = f"registry.example.com/llm-entrypoint/launcher:{__version__}"
OURS = "registry.example.com/llm-entrypoint/llama-server-cpu:b11459"
UNMODIFIED = "ghcr.io/ggml-org/llama.cpp:server-b11459"
ARGS = ["--model", "/mnt/models/chat.gguf", "--port", "8000"]
LIMIT_MIB = 384  # The KV cache for the model's full context would take 512 MiB.
PATIENCE_SECONDS = 1200  # a pod takes a minute or two, and ten times that on a busy machine


def claim(name, folder):
    storage, modes = {"storage": "1Gi"}, {"accessModes": ["ReadOnlyMany"]}
    specs = {
        "PersistentVolume": {"capacity": storage, "hostPath": {"path": folder}},
        "PersistentVolumeClaim": {"volumeName": name, "resources": {"requests": storage}},
    }
    return [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec | modes}
        for kind, spec in specs.items()
    ]


def resources(memory=LIMIT_MIB, cpu="2"):
    """Return a container's resources. The CPU request is small, because the guest has one CPU."""
    return {"limits": {"cpu": cpu, "memory": f"{memory}Mi"}, "requests": {"cpu": "100m"}}


def deployment(*args, variables=None, **container):
    """Return deploy/deployment.yaml, with llama-server in place of vLLM."""
    shipped = objects("deployment.yaml")[0]
    spec = shipped["spec"]["template"]["spec"]
    (server,) = spec["containers"]
    server |= {"image": OURS, "args": [*ARGS, *args], "resources": resources()} | container
    server["env"] += [{"name": name, "value": value} for name, value in (variables or {}).items()]
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    spec["volumes"] = list((volumes | {"cache": {"name": "cache", "emptyDir": {}}}).values())
    return shipped


def one_pod(workload, **fields):
    """Return a Pod from the workload's template. It is not restarted unless `fields` say so."""
    spec = workload["spec"]["template"]["spec"] | {"restartPolicy": "Never"} | fields
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "chat"}, "spec": spec}


@dataclass
class Workloads:
    """Create and inspect a test's workloads. A test runs only one pod at a time."""

    node: Node

    def kubectl(self, *args):
        return self.node.api.kubectl(*args)

    def create(self, workload):
        self.node.api.create([workload])

    def pod(self):
        (pod,) = wait_for("a pod", lambda: self.node.api.get("pods")["items"], PATIENCE_SECONDS)
        return pod

    def status_when(self, what, holds):
        """Wait until the status of the pod's first container satisfies `holds`, and return it."""

        def find():
            statuses = self.pod()["status"].get("containerStatuses", ())
            return next(filter(holds, statuses[:1]), None)

        return wait_for(f"the container to {what}", find, PATIENCE_SECONDS)

    def running(self):
        return self.status_when("start", lambda status: "waiting" not in status["state"])

    def ready(self, restarts=0):
        status = self.status_when(
            "serve", lambda status: status["ready"] or status["restartCount"] > restarts
        )
        assert (status["ready"], status["restartCount"]) == (True, restarts)
        return status

    def ended(self):
        status = self.status_when("end", lambda status: "terminated" in status["state"])
        return status["state"]["terminated"]

    def log(self):
        return self.kubectl("logs", self.pod()["metadata"]["name"], "--container=server")

    def ask(self, path, body=None):
        data = f"--data '{json.dumps(body)}'" if body else ""
        address = self.pod()["status"]["podIP"]
        return json.loads(self.node.run(f"curl -fsS -m 300 {address}:8000{path} {data}"))

    def report_and_delete(self):
        """Describe the pods, then delete them. pytest shows the description if the test failed."""
        print(self.kubectl("describe", "pods"))
        self.kubectl("delete", "deployments", "--all")
        for pod in self.node.api.get("pods")["items"]:
            name = pod["metadata"]["name"]
            if pod["metadata"].get("finalizers"):
                self.kubectl("patch", "pod", name, '--patch={"metadata": {"finalizers": null}}')
        self.kubectl("delete", "pods", "--all")
