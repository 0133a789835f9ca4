"""A chart's values and a bad document are named, and the other input is still read."""

import pytest

from support.checking import ALL_GPUS, ONE_GPU, VLLM, as_text, check_files, check_one, pod, stack
from support.manifest_tree import REFUSED


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("values.yaml", {"kind": "Deployment", "image": {"repository": "vllm/vllm-openai"}}),
        ("qwen-values.yaml", {"decode": {"containers": [{"image": VLLM}]}}),
        ("values.yaml", stack(a={})),
        ("prod.yaml", stack(a={"resources": ONE_GPU})),
        ("prod.yaml", stack(a={}) | {"replicas": 2}),
        ("app.yaml", {"kind": "Application", "spec": {"source": {"chart": "vllm-stack"}}}),
    ],
)
def test_a_charts_values_are_named_and_not_judged(name, values):
    report = check_files({name: values}).json
    assert (report["plans"], [each["level"] for each in report["unread"]]) == ([], ["info"])


def test_a_compose_file_may_have_values_in_its_name():
    assert check_files({"compose.test-values.yaml": stack(a=ALL_GPUS)}).plan["engine"] == "vllm"


@pytest.mark.parametrize("bad", ["a: [", "a: {{{{", as_text(pod(args="org/m")), "[" * 999])
def test_one_bad_document_does_not_stop_the_rest(bad):
    result = check_one(f"{as_text(pod())}---\n{bad}\n---\n{as_text(REFUSED)}")
    assert (result.status, len(result.json["plans"]), len(result.json["unread"])) == (78, 2, 1)
