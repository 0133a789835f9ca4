"""A patch goes to the document that the user owns."""

from support.checking import check_one, patched, pod


def test_an_edit_goes_to_the_service_and_spares_its_runtime():
    runtime = {"kind": "ServingRuntime", "metadata": {"name": "r"}, "spec": pod()["spec"]}
    predictor = {"model": {"runtime": "r", "args": ["-tp", "2"]}}
    manifests = [runtime, {"kind": "InferenceService", "spec": {"predictor": predictor}}]
    for code in ("gpu.too-few", "shm.small"):
        manifests = patched(manifests, check_one(manifests).finding(code)["edits"])
    assert (manifests[0], check_one(manifests).codes("warning", "error")) == (runtime, [])
