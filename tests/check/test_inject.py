"""deploy/inject under the real kustomize and helm, and `check` on what they make."""

import copy
import os
import subprocess

import pytest
import yaml

from lab.deploy import COMPONENT, DEPLOY, injected, kustomized, objects, tool
from lab.llama import conda_prefix
from support.checking import LLAMA, VLLM, check, check_one, patched, pod, stack
from support.trees import tree

LABEL = {"llm-entrypoint/inject": "true"}
PROGRAM = "/llm-entrypoint/bin/llm-entrypoint"
MODULE = ["python3", "-m", "vllm.entrypoints.openai.api_server"]
PROXY = {"name": "proxy", "image": "nginx", "args": ["--port=80"]}
LOGGER = {"name": "logger", "image": "busybox", "command": ["tail", "-f", "/log"]}
CONFINED = {
    "privileged": False,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}


def spec(*before, after=(), pod_fields=None, **container):
    own = pod(pod_fields, **container)["spec"]
    return own | {"containers": [*before, *own["containers"], *after]}


def with_empty_keys():
    """As a chart renders a key whose condition was false."""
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
def built(tmp_path_factory):
    items = [workload(name, each) for name, each in (SPECS | MISTAKES).items()]
    items += [workload(name, spec(securityContext=each)) for name, each in USERS.items()]
    items += [workload(kind.lower(), spec(), kind) for kind in KINDS]
    result = injected([*items, *LEFT_ALONE], tmp_path_factory.mktemp("inject"))
    assert len(result) == len(items) + len(LEFT_ALONE)
    return {item["metadata"]["name"]: item for item in result}


@pytest.mark.parametrize("name", SPECS)
def test_a_pod_gains_the_launcher_and_loses_nothing(built, name):
    actual, expected = spec_of(built[name]), copy.deepcopy(SPECS[name])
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
    assert built[name] == workload(
        name, expected, labels=LABEL | {"llm-entrypoint/injected": "true"}
    )
    assert (copier["args"], copier["volumeMounts"]) == (["copy-to", "/llm-entrypoint"], [mount])


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gets_the_same_pod(built, kind):
    assert spec_of(built[kind.lower()]) == spec_of(built["plain"])


def test_other_objects_are_left_alone(built):
    assert [built[item["metadata"]["name"]] for item in LEFT_ALONE] == LEFT_ALONE


@pytest.mark.parametrize("name", USERS)
def test_the_copy_has_the_engines_user_and_no_privilege(built, name):
    (copier,) = spec_of(built[name])["initContainers"]
    assert copier["securityContext"] == USERS[name] | CONFINED
    assert spec_of(built[name])["containers"][0]["securityContext"] == USERS[name]


def test_an_overlay_may_use_it_again_over_two_bases_and_name_the_image(built, tmp_path):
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
    assert again == [built["module"], built["plain"]]


@pytest.mark.parametrize("name", SPECS)
def test_check_plans_the_same_start_with_no_bypass(built, name):
    result, before = check_one(built[name]), check_one(workload(name, SPECS[name], labels={}))
    assert result.codes("warning", "error") == []
    assert result.plan["argv"] == before.plan["argv"]


@pytest.mark.parametrize(("name", "status"), [("third", 78), ("third-behind-a-command", 0)])
def test_check_sees_a_launcher_in_the_wrong_container(built, name, status):
    result = check_one(built[name])
    assert (result.status, result.codes("warning", "error")) == (status, ["manifest.inject"])
    assert result.plan["container"].endswith("server")


def test_check_still_sees_a_bypass_inside_a_script(built):
    result = check_one(built["module-in-a-script"])
    edits = result.finding("manifest.bypass")["edits"]
    assert "deploy/inject" not in result.finding("manifest.bypass")["fix"]
    assert check_one(patched([built["module-in-a-script"]], edits)).codes("warning") == []


def test_check_does_not_take_an_unknown_program_for_a_model(built):
    assert check_one(built["own-program"]).codes() == ["manifest.not-checked"]


@pytest.mark.parametrize(
    ("lost", "level"), [("initContainers", "error"), ("volumeMounts", "warning")]
)
def test_check_sees_a_launcher_that_nothing_supplies(built, lost, level):
    own = copy.deepcopy(spec_of(built["plain"]))
    for owner in (own, own["containers"][0]):
        owner.pop(lost, None)
    assert check_one(workload("chat", own)).codes(level) == ["manifest.inject"]


def test_the_compose_service_that_copies_the_launcher_is_no_engine():
    copier = {"image": "corp/llm-entrypoint/launcher:1", "command": ["copy-to", "/copy"]}
    chat = {"image": LLAMA, "entrypoint": [PROGRAM], "command": ["-m", "/m.gguf"]}
    result = check_one(stack(launcher=copier, chat=chat))
    assert (result.plan["engine"], result.codes("warning", "error")) == ("llama-server", [])


def test_check_sees_a_label_that_had_no_effect():
    on_the_template = workload("chat", spec(), labels={})
    on_the_template["spec"]["template"]["metadata"] = {"labels": LABEL}
    for item in (workload("chat", spec()), on_the_template):
        assert check_one(item).codes("warning") == ["manifest.inject"]


def test_check_does_not_warn_of_what_a_kustomization_will_inject():
    assert check(DEPLOY / "inject-examples", "--fail-on", "warning").status == 0


@pytest.mark.parametrize(
    ("manifest", "offered"),
    [
        (pod(command=MODULE), 'deploy/inject and the label `llm-entrypoint/inject: "true"`'),
        (pod(command=MODULE, image="corp/llm-entrypoint/vllm-cuda"), "with the same arguments"),
        (stack(chat={"entrypoint": MODULE}), "mount one into it"),
    ],
)
def test_the_fix_of_a_bypass_offers_a_launcher_where_there_may_be_none(manifest, offered):
    assert check_one(manifest).finding("manifest.bypass")["fix"].endswith(f"{offered})")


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
