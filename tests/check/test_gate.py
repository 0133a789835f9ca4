"""Many files, the formats, and what makes the gate fail."""

import io
import re
import shlex
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from entrypoint.core.errors import UsageError
from lab.manifest_tools import sarif_schema
from support.checking import as_text, check, check_files, check_one, pod
from support.models import model
from support.trees import tree

ROOT = Path(__file__).parents[2]
REFUSED, WARNED = pod(resources=None), pod(args=["org/m", "--max-modle-len", "9"])
REPOSITORY = {
    "a/warned.yml": as_text([{"kind": "Service"}, WARNED]),
    "b/refused, really.yaml": as_text(REFUSED),
    "chart/templates/pod.yaml": "kind: Pod\nimage: vllm:{{ .Values.tag }}\n---\n{{- end }}",
    "chart/templates/other.yaml": "kind: Pod\nimage: {{ .Values.image }}",
    "web.yaml": as_text(pod(image="nginx", resources=None)),
    "package.json": "{ // not JSON",
    "README.md": "vllm serve",
    "node_modules/m.yaml": as_text(REFUSED),
}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tree(tmp_path, REPOSITORY))


def line_of(word, name):
    return next(n for n, line in enumerate(REPOSITORY[name].splitlines(), 1) if word in line)


@pytest.mark.usefixtures("repository")
def test_problems_come_first_and_the_totals_last():
    result = check(".", "a/warned.yml")
    lines = result.text.splitlines()
    assert (result.status, "ERROR gpu.none" in lines[1]) == (78, True)
    assert result.text.count("unrendered template") == 1
    assert lines[-1] == (
        "2 containers in 6 files (3 with no engine passed over):"
        " 1 refused, 1 warned, 0 sized, 3 not checked"
    )
    assert "not-checked" not in check(".", "--quiet").text


@pytest.mark.usefixtures("repository")
def test_only_a_single_file_without_an_engine_is_a_wrong_call():
    assert check("web.yaml", "package.json").status == 0
    with pytest.raises(UsageError, match="no LLM container"):
        check("web.yaml")


@pytest.mark.usefixtures("repository")
def test_github_gets_each_finding_on_its_line():
    *commands, totals = check(".", "--format=github", "--quiet").text.splitlines()
    line = line_of("modle", "a/warned.yml")
    assert commands[0].startswith("::error file=b/refused%2C really.yaml,line=")
    assert commands[1].startswith(f"::warning file=a/warned.yml,line={line},title=args.unknown::")
    assert (len(commands), "%0AFix: " in commands[1], "1 refused" in totals) == (2, True, True)


@pytest.mark.usefixtures("repository")
def test_the_sarif_fits_its_schema():
    log = check(Path.cwd(), "--format", "sarif").json
    validator = jsonschema.Draft4Validator(
        sarif_schema(), format_checker=jsonschema.FormatChecker()
    )
    validator.validate(log)
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert all(rules[each["ruleIndex"]]["id"] == each["ruleId"] for each in run["results"])
    assert run["results"][1]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a/warned.yml"},
        "region": {"startLine": line_of("modle", "a/warned.yml")},
    }
    run["results"][0]["level"] = "change"
    assert not validator.is_valid(log)


@pytest.mark.parametrize("form", ["text", "json", "github", "sarif"])
def test_no_format_shows_a_secret_or_lets_text_forge_a_line(form):
    text = "python3 -m vllm.entrypoints.openai.api_server --model m --api-key sesame-street"
    manifest = pod(name="a\n::error::forged", command=["sh", "-c", text], args=None)
    result = check_one(manifest, "--format", form)
    assert "manifest.bypass" in result.text
    assert not re.search(r"sesame|\n::error::|\"patch\": \[", result.text)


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


@pytest.mark.parametrize("bad", ["a: [", "a: {{{{", as_text(pod(args="org/m")), "[" * 999])
def test_one_bad_document_does_not_stop_the_rest(bad):
    result = check_one(f"{as_text(pod())}---\n{bad}\n---\n{as_text(REFUSED)}")
    assert (result.status, len(result.json["plans"]), len(result.json["unread"])) == (78, 2, 1)


def test_a_broken_file_fails_the_gate_only_where_it_names_an_engine():
    assert check_files({"a.yaml": pod(), "b.yaml": "a: ["}).status == 0
    result = check_files({"a.yaml": pod(), "b.yaml": "a: 1\n---\nimage: vllm\n b: ["})
    assert (result.status, result.json["unread"][0]["line"]) == (2, 4)


def test_a_long_line_of_braces_is_read_in_one_pass():
    assert check_one(as_text(pod()) + "note: '" + "{{ " * 300_000 + "'").plan


def test_helms_output_is_named_by_its_templates(monkeypatch):
    sources = {"chart/templates/a.yaml": pod(), "chart/templates/b.yaml": WARNED}
    text = "".join(f"---\n# Source: {name}\n{as_text(each)}" for name, each in sources.items())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    result = check("-", "--json")
    assert [plan["template"] for plan in result.json["plans"]] == list(sources)
    finding = result.finding("args.unknown")
    assert finding["file"] == "chart/templates/b.yaml"
    assert "modle" in as_text(WARNED).splitlines()[finding["line"] - 1]
    assert "(from chart/templates/b.yaml)" in check_one(text, "--format", "text").text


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


@pytest.mark.parametrize(("api", "is_misspelt"), [("apps/v1", True), ("example.com/v1", False)])
def test_a_misspelt_kind_is_not_taken_for_an_operators(api, is_misspelt):
    manifest = REFUSED | {"apiVersion": api, "kind": "Deploymnt"}
    result = check_files({"a.yaml": manifest, "b.yaml": pod()})
    assert ("did you mean `Deployment`?" in result.text) == is_misspelt
    assert (result.status != 0) == is_misspelt
