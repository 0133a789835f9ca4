"""Every container is counted as planned, not checked or passed over."""

import pytest

from entrypoint.core.errors import UsageError
from support.checking import VLLM, check, check_one, pod

PLANNED, NAMED, PASSED_OVER = (1, 0, 0), (0, 1, 0), (0, 0, 1)


@pytest.mark.usefixtures("repository")
def test_only_a_single_file_without_an_engine_is_a_wrong_call():
    assert check("web.yaml", "package.json").status == 0
    with pytest.raises(UsageError, match="no LLM container"):
        check("web.yaml")


def outcome(manifest):
    """Return how many starts were planned, reported as not checked, and passed over."""
    report = check_one(manifest).json
    planned = sum(
        all("in a form that `check` can read" not in each["message"] for each in plan["findings"])
        for plan in report["plans"]
    )
    named = len(report["plans"]) - planned + len(report["unread"])
    return planned, named, report["totals"]["passed_over"]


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


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["/leader", "--n-gpu-layers", "99"], NAMED),
        (["sh", "-c", "python3 serve.py --tensor-parallel-size 2"], NAMED),
        (["sh", "-c", 'set -- serve org/m; exec vllm "$@"'], NAMED),
        (["python3", "-m", "sglang.launch_server", "--served-model-name", "m"], PASSED_OVER),
        (["sh", "-c", "curl -o /models/m.gguf https://example.com/m.gguf"], PASSED_OVER),
    ],
)
def test_a_teams_own_program_that_starts_an_engine(command, expected):
    assert outcome(pod(image="team/app", command=command, args=None, resources=None)) == expected


@pytest.mark.parametrize(
    ("services", "expected"),
    [
        ({"llama-cpp": {"build": "."}}, NAMED),
        ({"llm": {"build": {"dockerfile": "Dockerfile.llamacpp"}}}, NAMED),
        ({"vllm": {"image": "${IMAGE}"}}, NAMED),
        ({"vllm-client": {"build": "."}}, PASSED_OVER),
    ],
)
def test_an_unseen_image_with_no_gpu(services, expected):
    assert outcome({"services": services}) == expected
