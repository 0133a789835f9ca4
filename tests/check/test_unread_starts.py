"""A start that cannot be read is named: it is neither invented nor passed over."""

import pytest

from support.checking import VLLM, check_one


def outcome(manifest):
    """How many starts were planned, named as not checked, and passed over."""
    report = check_one(manifest).json
    planned = sum(
        all("in a form that we read" not in each["message"] for each in plan["findings"])
        for plan in report["plans"]
    )
    named = len(report["plans"]) - planned + len(report["unread"])
    return planned, named, report["totals"]["passed_over"]


PLANNED, NAMED, PASSED_OVER = (1, 0, 0), (0, 1, 0), (0, 0, 1)


@pytest.mark.parametrize(
    ("runtime", "image", "expected"),
    [("other", "lmsysorg/sglang", NAMED), ("other", VLLM, NAMED), (None, VLLM, PLANNED)],
)
def test_a_runtime_replaces_kserves_vllm_preset(runtime, image, expected):
    template = {"containers": [{"name": "main", "image": image}]}
    spec = {"runtime": runtime, "model": {"uri": "pvc://models"}, "template": template}
    assert outcome({"kind": "LLMInferenceService", "spec": spec}) == expected


@pytest.mark.parametrize(("runtime", "expected"), [("our-vllm", NAMED), ("mlserver", PASSED_OVER)])
def test_a_service_whose_absent_runtime_is_named_for_an_engine(runtime, expected):
    model = {"modelFormat": {"name": "pytorch"}, "runtime": runtime, "storageUri": "s3://a/b"}
    assert (
        outcome({"kind": "InferenceService", "spec": {"predictor": {"model": model}}}) == expected
    )
