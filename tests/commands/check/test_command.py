"""`check` runs from its options to its report and its exit status."""

import json
import shlex

import pytest
import yaml

from entrypoint.core.errors import UsageError
from support.cases import ROOT
from support.check_process import SMALL_POD, checked_plans, cpu_pod, findings_by_code
from support.checking import check, check_one, pod
from support.manifest_tree import REFUSED, WARNED
from support.models import model
from support.planning import run


def test_a_manifest_from_mixed_advice_gets_each_fix_with_its_line():
    found = findings_by_code(checked_plans(SMALL_POD.read_text())[0])
    assert "--log-level" in found["args.removed"]["message"]
    assert "<stdin>:14" in found["dtype.cpu-float16"]["fix"]
    (edit,) = found["manifest.liveness"]["edits"]
    assert (edit["line"], yaml.safe_load(edit["yaml"])["startupProbe"]["httpGet"]["port"]) == (
        30,
        8000,
    )
    assert f"{SMALL_POD}:14: in args, replace it with" in run("check", SMALL_POD).stdout


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not a Kubernetes or Compose manifest"),
        ("Dear reader", "not a Kubernetes or Compose manifest"),
        ("a: [", "not valid YAML"),
        (json.dumps(cpu_pod(image="nginx")), "no LLM container"),
        ("kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n", "unrendered template"),
        ("kind: Pod\nimage: {{ image }}\n", "unrendered template"),
        ("kind: Kustomization", "kubectl kustomize"),
        (json.dumps(cpu_pod(args="--model /m")), "`args` must be a list"),
    ],
)
def test_what_cannot_be_checked_gets_one_line(text, said):
    result = run("check", "-", input=text)
    assert (result.returncode, result.stderr.count("\n"), said in result.stderr) == (2, 1, True)


@pytest.mark.parametrize(
    ("manifest", "options", "statuses"),
    [
        (REFUSED, [], [78, 78, 78]),
        (WARNED, [], [0, 78, 78]),
        (pod(), [], [0, 0, 78]),
        (pod(env=[{"name": "PREFLIGHT_SKIP", "value": "all"}]), [], [0, 0, 78]),
        (pod(), ["--gpu=L4", "--model", model()], [0, 0, 0]),
        ([REFUSED, WARNED], ["--skip", "gpu.none,args", "--skip=model.not-checked"], [0, 0, 0]),
    ],
)
def test_fail_on(manifest, options, statuses):
    levels = ("error", "warning", "unchecked")
    assert [check_one(manifest, *options, "--fail-on", at).status for at in levels] == statuses


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "PATH"),
        (["absent.yaml"], "absent.yaml does not exist"),
        ([".", "--format=xml"], "sarif"),
        ([".", "--skip=shm.smaal"], "did you mean `shm.small`"),
        ([".", "--gpu=H1000"], "H100"),
    ],
)
def test_a_wrong_call_names_the_cause(options, said):
    with pytest.raises(UsageError, match=said):
        check(*options)


@pytest.mark.usefixtures("repository")
def test_the_hook_runs_the_gate():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    program, command, *options = shlex.split(hook["entry"])
    assert (program, command) == ("llm-entrypoint", "check")
    assert check(*options, *hook["args"]).status == 78
