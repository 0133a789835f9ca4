"""All of deploy/ before the real API server, with strict validation, under `restricted`."""

import pytest

from lab.cluster.processes import wait_for
from lab.deploy import KSERVE_CRDS, objects, sources

pytestmark = pytest.mark.cluster

SOURCES = [source for source in sources() if source != "compose.yaml"]
DRY_RUN = ("--dry-run=server", "--warnings-as-errors")  # of a template, Pod Security only warns
BUILT_IN = ("v1", "apps/v1")


def pod_specs(value):
    if isinstance(value, dict) and "containers" in value:
        yield value
    elif isinstance(value, dict):
        for inner in value.values():
            yield from pod_specs(inner)


def pods_in(items):
    """Pod Security never looks inside a custom resource, so we make the pods that it stands for."""
    runtimes = {item["metadata"]["name"]: item["spec"] for item in items}
    for item in items:
        if predictor := item["spec"].get("predictor"):
            specs = [predictor_pod(predictor, runtimes[predictor["model"]["runtime"]])]
        else:
            specs = [] if item["kind"] == "ServingRuntime" else pod_specs(item)
        for spec in specs:
            yield {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "dry"}, "spec": spec}


def predictor_pod(predictor, runtime):
    (container,), model = runtime["containers"], predictor["model"]
    mounts = container["volumeMounts"] + model.get("volumeMounts", [])
    return {
        "initContainers": predictor.get("initContainers"),
        "containers": [container | {"volumeMounts": mounts}],
        "volumes": runtime["volumes"] + predictor.get("volumes", []),
    }


@pytest.mark.parametrize("source", SOURCES)
def test_its_pods_and_plain_objects_are_admitted(api, source):
    items = objects(source)
    pods = list(pods_in(items))
    submitted = [*pods, *(item for item in items if item["apiVersion"] in BUILT_IN)]
    assert pods
    assert api.create(submitted, *DRY_RUN).count("(server dry run)") == len(submitted)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [({"securityContext": {}}, "PodSecurity"), ({"resource": {}}, "unknown field")],
)
def test_the_dry_run_rejects_a_faulty_template(api, fault, complaint):
    deployment = objects("deployment.yaml")[0]
    deployment["spec"]["template"]["spec"]["containers"][0] |= fault
    with pytest.raises(RuntimeError, match=complaint):
        api.create([deployment], *DRY_RUN)


def are_established(api):
    """`kubectl wait` fails on one that has no conditions yet."""
    crds = api.get("crds")["items"]
    conditions = [each for crd in crds for each in crd["status"]["conditions"] or ()]
    established = [each["status"] for each in conditions if each["type"] == "Established"]
    return established == ["True"] * len(crds)


@pytest.mark.skipif(not KSERVE_CRDS.is_dir(), reason="needs KServe's CRDs beside the checkout")
def test_kserves_objects_are_admitted(api):
    api.kubectl("create", "-f", KSERVE_CRDS)
    wait_for("the CRDs", lambda: are_established(api), 180)
    ours = [item for each in SOURCES for item in objects(each) if "kserve" in item["apiVersion"]]
    for item in ours:
        if item["kind"] == "LLMInferenceService":  # a service's spec is its config's
            item["kind"] += "Config"
    assert api.create(ours, *DRY_RUN).count("(server dry run)") == len(ours) > 0
