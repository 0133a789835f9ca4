"""deploy/inject adds the launcher to pods under the real kustomize and helm."""

import copy
import os
import subprocess

import pytest
import yaml

from lab.deploy import COMPONENT, injected, kustomized, objects, tool
from lab.llama import conda_prefix
from support.checking import VLLM, check_one
from support.injection import KINDS, LABEL, LEFT_ALONE, PROGRAM, SPECS, USERS, spec_of, workload
from support.trees import tree

CONFINED = {
    "privileged": False,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}


@pytest.mark.parametrize("name", SPECS)
def test_a_pod_gains_the_launcher_and_loses_nothing(injected_objects, name):
    actual, expected = spec_of(injected_objects[name]), copy.deepcopy(SPECS[name])
    engine = next(each for each in expected["containers"] if each["name"] == "server")
    mount = {"name": "llm-entrypoint", "mountPath": "/llm-entrypoint"}
    copier = actual["initContainers"][-1]
    engine["command"] = [PROGRAM, *engine.get("command", ())]
    for owner, key, added in (
        (engine, "volumeMounts", mount | {"readOnly": True}),
        (expected, "volumes", {"name": "llm-entrypoint", "emptyDir": {}}),
        (expected, "initContainers", copier),
    ):
        owner[key] = [*(owner.get(key) or ()), added]
    assert injected_objects[name] == workload(
        name, expected, labels=LABEL | {"llm-entrypoint/injected": "true"}
    )
    assert (copier["args"], copier["volumeMounts"]) == (["copy-to", "/llm-entrypoint"], [mount])


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gets_the_same_pod(injected_objects, kind):
    assert spec_of(injected_objects[kind.lower()]) == spec_of(injected_objects["plain"])


def test_other_objects_are_left_alone(injected_objects):
    assert [injected_objects[item["metadata"]["name"]] for item in LEFT_ALONE] == LEFT_ALONE


@pytest.mark.parametrize("name", USERS)
def test_the_copy_has_the_engines_user_and_no_privilege(injected_objects, name):
    (copier,) = spec_of(injected_objects[name])["initContainers"]
    assert copier["securityContext"] == USERS[name] | CONFINED
    assert spec_of(injected_objects[name])["containers"][0]["securityContext"] == USERS[name]


def test_an_overlay_may_use_it_again_over_two_bases_and_name_the_image(injected_objects, tmp_path):
    for name in ("plain", "module"):
        injected([workload(name, SPECS[name])], tmp_path / name)
    ours = "registry.example.com/llm-entrypoint/launcher"
    overlay = {
        "resources": ["plain", "module"],
        "components": [os.path.relpath(COMPONENT, tmp_path)],
        "images": [{"name": ours, "newName": "corp/launcher"}],
    }
    tree(tmp_path, {"kustomization.yaml": yaml.safe_dump(overlay)})
    text = kustomized(tmp_path)
    assert text.count("image: corp/launcher:") == 2
    again = list(yaml.safe_load_all(text.replace("corp/launcher", ours)))
    assert again == [injected_objects["module"], injected_objects["plain"]]


CHART = {
    "chart/Chart.yaml": "{apiVersion: v2, name: chat, version: 1.0.0}",
    "chart/templates/chat.yaml": f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{{{ .Release.Name }}}}-chat
spec:
  template:
    spec:
      containers:
        - name: vllm
          image: {VLLM}
          command: [vllm, serve, org/m]
          volumeMounts:
      volumes:
""",
    # The one thing that the post-renderer asks of kubectl, which is a far larger download.
    "bin/kubectl": '#!/bin/sh\nshift\nexec kustomize build "$@"\n',
}


def test_the_kserve_example_leaves_a_runtime_on_the_engines_own_port():
    runtime, service = copy.deepcopy(objects("inject-examples/kserve.yaml"))
    server = runtime["spec"]["containers"][0]
    server["args"].remove("--port=8080")
    server["ports"][0]["containerPort"] = server["startupProbe"]["httpGet"]["port"] = 8000
    assert "manifest.port" not in check_one([runtime, service]).codes()


def helm_template(version, folder, *arguments):
    helm = conda_prefix(f"helm-{version}", f"kubernetes-helm={version}") / "bin/helm"
    tree(folder, CHART)
    (folder / "bin/kubectl").chmod(0o755)
    path = os.pathsep.join([f"{folder}/bin", str(tool("kustomize").parent), os.defpath])
    env, renderer = {"HOME": str(folder), "PATH": path}, COMPONENT / "helm/post-render"
    if version >= 4:
        subprocess.run([helm, "plugin", "install", renderer.parent], env=env, check=True)
        renderer = "llm-entrypoint"
    options = [f"--post-renderer={renderer}", *(f"--post-renderer-args={a}" for a in arguments)]
    command = [helm, "template", "my", folder / "chart", *options]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("version", [3, 4])
def test_helm_puts_it_into_a_chart_that_sets_a_command(version, tmp_path):
    result = helm_template(version, tmp_path, "corp:5000/launcher:2", "my-chat")
    assert result.returncode == 0, result.stderr
    own = spec_of(yaml.safe_load(result.stdout))
    assert own["containers"][0]["command"] == [PROGRAM, "vllm", "serve", "org/m"]
    assert [each["image"] for each in own["initContainers"]] == ["corp:5000/launcher:2"]
    assert "manifest.inject" not in check_one(result.stdout).codes()


def test_helm_fails_where_no_workload_has_the_name(tmp_path):
    result = helm_template(3, tmp_path, "corp/launcher:2", "chat")
    assert result.returncode != 0
    assert "no workload is labelled or named" in result.stderr
