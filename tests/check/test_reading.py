"""Nothing is skipped in silence, and nothing is refused on a guess."""

import pytest

from entrypoint.core.errors import UsageError
from support.cases import CASES
from support.checking import LLAMA, VLLM, as_text, check, check_files, check_one, pod, stack
from support.models import model

MANIFESTS = CASES / "manifests"
TOO_WIDE = ["org/m", "--tensor-parallel-size", "2"]


def case(name, *options):
    return check(MANIFESTS / f"{name}.yaml", "--json", *options)


def script(text, **container):
    return check_one(pod(command=["bash", "-ec", text], args=None, **container))


@pytest.mark.parametrize("name", ["amd-devices", "cdi-all", "extends-file"])
def test_gpus_that_are_given_in_other_ways_count(name):
    result = case(name)
    assert (result.status, result.codes("warning", "error")) == (0, [])
    assert "gpu.none" not in result.codes()


@pytest.mark.parametrize(
    ("name", "unknown"),
    [
        ("bash-array", "an argument"),
        ("go-template", "--data-parallel-size"),
        ("unset-variable", "--model"),
    ],
)
def test_what_is_unknown_is_reported_and_the_rest_is_planned(name, unknown):
    result = case(name)
    assert (result.status, result.codes("warning", "error")) == (0, [])
    assert unknown in result.finding("manifest.not-checked")["message"]
    assert not any(finding["edits"] for finding in result.plan["findings"])


def test_a_start_inside_eval_is_found():
    assert case("eval").plan["argv"] == ["vllm", "serve", "/models", "--port", "8000"]


def test_a_script_that_starts_ray_first_is_not_refused():
    assert case("ray-first").status == 0


def test_an_engines_name_in_an_images_is_not_enough():
    with pytest.raises(UsageError, match="no LLM container"):
        case("not-an-engine")


def test_a_pods_limit_is_the_limit_and_a_containers_is_advised():
    result = case("pod-level-limit")
    assert "quota 2; memory limit 2.00 GiB" in result.finding("machine")["message"]
    assert "limits: {memory: 2048Mi}" in result.finding("manifest.pod-limit")["fix"]


def test_kserves_parallelism_counts():
    result = case("four-ways-on-one-gpu")
    assert (result.status, result.codes("error")) == (78, ["gpu.too-few"])


def test_the_fix_for_a_bypass_keeps_the_arguments():
    (edit,) = case("bypass").finding("manifest.bypass")["edits"]
    command = "python3 -m vllm.entrypoints.openai.api_server --model org/m --port 9000"
    assert edit["yaml"] == "llm-entrypoint"
    assert edit["patch"][0]["value"].strip() == f"llm-entrypoint {command}"


def test_no_edit_is_a_flag_without_its_value():
    result = check_one(pod(), "--gpu", "L4", "--model", model("qwen-72b"))
    assert "--tensor-parallel-size" in result.finding("memory.weights")["fix"]
    assert result.finding("memory.weights")["edits"] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("N=4; exec vllm serve m --seed $N", "m --seed 4"),
        ('A="--seed 1"; A+=" --port 2"\nvllm serve m $A >log 2>&1 &\nwait', "m --seed 1 --port 2"),
        ("vllm serve m --seed ${A:-${B:-3}} ${C:+--port $C} # --port 1", "m --seed 3"),
        ("cat <<EOF\nvllm serve no\nEOF\necho vllm serve no|tee a&&vllm serve m", "m"),
        ("vllm serve --help; timeout 9 env A=1 numactl -N 0 vllm serve m", "m"),
        ("""sh -c 'exec vllm serve "$1" "$2"' sh m --enforce-eager""", "m --enforce-eager"),
        ("if [ -f a ]; then S=1; else S=2; fi; vllm serve m --seed $S", "m"),
        ("[ -f a ] && S=1; vllm serve m --seed $S --port `cat p` -tp $((1+1))", "m"),
        ("vllm serve m --enforce-eager $(cat flags)", "m --enforce-eager"),
        ("vllm serve m --served-model-name a $MORE", "m --served-model-name a"),
    ],
)
def test_scripts(text, words):
    assert script(text).plan["argv"] == ["vllm", "serve", *words.split()]


def test_what_a_script_exports_reaches_the_engine():
    assert script("export CUDA_VISIBLE_DEVICES=3; vllm serve m").codes("error") == ["gpu.none"]
    assert script("CUDA_VISIBLE_DEVICES=3; vllm serve m").codes("error") == []


@pytest.mark.parametrize(
    "text", ["A=$A$A$A$A;" * 5000, "${A:-" * 20_000, "$(" * 50_000, 'A="eval \\$A"; eval $A']
)
def test_a_script_that_would_never_end_is_not_checked(text):
    result = script(text, env=[{"name": "A", "value": "x"}])
    assert result.codes() == ["manifest.not-checked"]


def test_a_script_from_a_config_map_in_another_file():
    data = {"run.sh": "#!/bin/sh\nexec vllm serve org/m -tp 2"}
    manifest = pod(
        {"volumes": [{"name": "v", "configMap": {"name": "c"}}]},
        command=["bash", "/s/run.sh"],
        volumeMounts=[{"name": "v", "mountPath": "/s"}],
    )
    files = {"a/c.yaml": {"kind": "ConfigMap", "metadata": {"name": "c"}, "data": data}}
    assert "gpu.too-few" in check_files(files | {"b/m.yaml": manifest}).codes("error")
    # Of two that are as near, either may be meant.
    ambiguous = check_files(files | {"b/m.yaml": manifest, "c/c.yaml": files["a/c.yaml"]})
    assert ambiguous.codes() == ["manifest.not-checked"]


def test_a_limit_from_an_unset_variable_is_reported():
    result = check_one(stack(a={"command": "org/m", "gpus": "all", "mem_limit": "${MEMORY}"}))
    assert "its memory limit" in result.finding("manifest.not-checked")["message"]


def test_what_depends_on_a_secret_is_not_sized_or_refused():
    env = [{"name": "N", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]
    options = ("--gpu", "L4", "--model", model("qwen-72b"))
    unknown = check_one(pod(args=["org/m", "-tp", "$(N)"], env=env), *options)
    assert (unknown.status, unknown.plan["memory"]) == (0, None)
    assert check_one(pod(args=["org/m", "--api-key", "$(N)"], env=env), *options).status == 78


@pytest.mark.parametrize("tag", [":latest", "@sha256:" + "0" * 64, ""])
def test_an_image_with_no_version_grounds_no_refusal(tag):
    result = check_one(pod(image=f"vllm/vllm-openai{tag}", args=TOO_WIDE))
    assert (result.status, result.plan["as_asked"]) == (0, "unknown")
    assert "no version" in result.finding("gpu.too-few")["message"]
    assert check_one(pod(image=f"vllm/vllm-openai{tag}", resources=None)).status == 78


@pytest.mark.parametrize(
    ("spec", "limits"),
    [
        ({}, {"habana.ai/gaudi": 2}),
        ({}, {"aws.amazon.com/neuroncore": 2}),
        ({}, {"example.com/next-years-chip": 2}),
        ({}, {"nvidia.com/gpu": "${GPUS}"}),
        ({}, {"example.com/default-processor": 2}),
        ({"runtimeClassName": "nvidia"}, {}),
    ],
)
def test_other_accelerators_are_accelerators(spec, limits):
    manifest = pod(spec | {"hostIPC": True}, args=TOO_WIDE, resources={"limits": limits})
    assert check_one(manifest).codes("warning", "error") == []


def test_a_network_card_is_no_accelerator():
    assert check_one(pod(resources={"limits": {"rdma/ib": 1}})).codes("error") == ["gpu.none"]


@pytest.mark.parametrize(
    ("kind", "nest"),
    [
        ("CronJob", lambda spec: {"jobTemplate": {"spec": {"template": {"spec": spec}}}}),
        ("RayCluster", lambda spec: {"headGroupSpec": {"template": {"spec": spec}}}),
        ("StormService", lambda spec: {"roles": [{"template": {"spec": spec}}]}),
        ("InferenceService", lambda spec: {"engine": {"runner": spec["containers"][0]}}),
    ],
)
def test_containers_are_found_wherever_they_are_nested(kind, nest):
    manifest = {"apiVersion": "example.io/v1", "kind": kind, "spec": nest(pod()["spec"])}
    assert check_one(manifest).plan["argv"][:3] == ["vllm", "serve", "org/m"]


def test_an_operator_may_add_gpus():
    manifest = {"kind": "Engine", "spec": pod(args=TOO_WIDE, resources=None)["spec"]}
    assert check_one(manifest).codes("warning", "error") == []


@pytest.mark.parametrize(
    ("kind", "spec", "count"),
    [
        ("RayService", {"serveConfigV2": "import_path: ray.serve.llm:build_openai_app"}, 1),
        ("Model", {"url": "hf://org/m"}, 1),
        ("LLMInferenceService", {"model": {"uri": "pvc://m"}}, 1),
        ("ServiceMonitor", {"selector": {"matchLabels": {"model": "vllm"}}}, 0),
        ("Certificate", {"secretName": "vllm"}, 0),
    ],
)
def test_a_kind_that_holds_a_model_in_another_form_is_named(kind, spec, count):
    unread = check_one({"kind": kind, "spec": spec}).json["unread"]
    assert [kind in each["message"] for each in unread] == [True] * count


@pytest.mark.parametrize(
    "service",
    [
        {"image": "ollama/ollama", "command": "serve"},
        {"image": "lmsysorg/sglang", "command": "--served-model-name m", "gpus": "all"},
        {"image": "example/vllm-client"},
        {"image": "alpine", "command": "sh -c 'echo vllm serve m'"},
    ],
)
def test_other_programs_are_passed_over(service):
    assert check_one(stack(a=service)).json["totals"]["passed_over"] == 1


@pytest.mark.parametrize(
    "service",
    [
        {"image": VLLM, "command": "ray start --block"},
        {"image": "example/a", "entrypoint": "python3 -m dynamo.vllm"},
        {"build": ".", "gpus": "all"},
        {"image": "${IMAGE}", "gpus": "all"},
    ],
)
def test_an_engine_whose_start_we_cannot_read_is_not_checked(service):
    assert check_one({"services": {"vllm": service}}).codes() == ["manifest.not-checked"]


def test_the_full_image_of_llama_cpp_takes_a_tools_name():
    service = {"image": LLAMA.replace("server", "full-b9000"), "command": "--server -m /m.gguf"}
    assert check_one(stack(a=service)).plan["argv"][:3] == ["llama-server", "-m", "/m.gguf"]


@pytest.mark.parametrize(
    ("resource", "divisor", "value"),
    [
        ("limits.cpu", None, "3"),
        ("limits.cpu", "1m", "2500"),
        ("requests.cpu", "100m", "25"),
        ("limits.memory", "1Mi", "8192"),
        ("requests.memory", "1Gi", "2"),
    ],
)
def test_the_downward_api_rounds_up_to_its_divisor(resource, divisor, value):
    source = {"resourceFieldRef": {"resource": resource, "divisor": divisor}}
    manifest = pod(
        args=["org/m", "--seed=$(N)"],
        env=[{"name": "N", "valueFrom": source}],
        resources={"limits": {"cpu": "2500m", "memory": "8Gi"}, "requests": {"memory": "1500Mi"}},
    )
    assert f"--seed={value}" in check_one(manifest).plan["argv"]


@pytest.mark.parametrize(("more", "status"), [({}, 78), ({"patches": [{"path": "p.yaml"}]}, 0)])
def test_what_a_kustomization_patches_is_not_refused(more, status):
    files = {
        "base/kustomization.yaml": {"resources": ["m.yaml"]},
        "base/m.yaml": pod(resources=None),
        "prod/kustomization.yaml": {"resources": ["../base"]} | more,
    }
    assert check_files(files).status == status


def test_compose_files_that_complete_each_other():
    base, gpus = stack(a={"command": "org/m"}), {"services": {"a": {"gpus": "all"}}}
    assert check_files({"compose.yaml": base}).status == 78
    merged = check_files({"compose.yaml": base, "compose.override.yaml": gpus})
    assert (len(merged.json["plans"]), merged.codes("warning", "error")) == (1, [])
    optional = check_files({"compose.yaml": base, "compose.gpu.yaml": gpus})
    assert (optional.status, optional.codes("warning")) == (0, ["gpu.none"])


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.yaml": stack(a={"extends": "b"}, b={"extends": "a"})}, "extend each other"),
        ({"a.yaml": stack(a={"extends": "b"})}, "has no service b"),
        ({"a.yaml": stack() | {"include": ["a.yaml", "a.yaml"]}}, "include each other"),
        ({"a.yaml": stack() | {"include": ["b.yaml"]}}, "b.yaml is not here"),
    ],
)
def test_compose_files_that_lead_nowhere(files, said):
    result = check_files({name: f"# vllm\n{as_text(each)}" for name, each in files.items()})
    assert (result.status, said in result.json["unread"][0]["message"]) == (2, True)
