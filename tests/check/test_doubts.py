"""Working manifests that look like broken ones, and advice that would break them."""

import pytest

from support.checking import LLAMA, ONE_GPU, VLLM, check_files, check_one, patched, pod, stack
from support.models import model

GPUS = {"gpus": "all"}
NO_SUCH_TYPE = ["org/m", "--dtype", "float7"]


def problems(result):
    return result.codes("warning", "error")


def edits(result):
    return [edit for finding in result.plan["findings"] for edit in finding["edits"]]


def shell(text, **container):
    return pod(command=["bash", "-c", text], args=None, **container)


def llama(tag, command):
    return check_one(stack(a={"image": LLAMA.replace("server", tag), "command": command}))


@pytest.mark.parametrize("tool", ["-s", "--server"])
def test_a_tag_from_a_variable_may_be_of_a_full_image(tool):
    result = llama("${VARIANT}", f"{tool} -m /m.gguf")
    assert (problems(result), result.plan["argv"][:3]) == ([], ["llama-server", "-m", "/m.gguf"])


def test_elsewhere_that_flag_is_the_seed():
    assert llama("${VARIANT}", "-s -1 -m /m.gguf").plan["argv"][1:3] == ["-s", "-1"]
    assert llama("server", "-s -m /m.gguf").status == 78


@pytest.mark.parametrize(
    ("tag", "command"), [("light", "-m /m.gguf -p hi"), ("full-cuda", "--quantize a b Q4_0")]
)
def test_llama_cpps_other_tools_are_not_planned_as_its_server(tag, command):
    assert llama(tag, command).codes() == ["manifest.not-checked"]


def test_an_operator_supplies_the_command_that_its_object_lacks():
    head = {"template": {"spec": pod(args=None)["spec"]}}
    result = check_one({"kind": "RayCluster", "spec": {"headGroupSpec": head}})
    assert (result.plan["argv"][0], result.codes()) == ("<unknown>", ["manifest.not-checked"])


@pytest.mark.parametrize(
    "value", ["{{ length }}", "{{ a.b | int }}", "__LENGTH__", "$(JOB_COMPLETION_INDEX)"]
)
def test_a_value_that_a_later_step_fills_in_is_unknown(value):
    result = check_one(pod(args=["org/m", "--max-model-len", value]))
    assert problems(result) == []
    assert "--max-model-len" in result.finding("manifest.not-checked")["message"]


def test_an_unknown_word_may_be_a_flags_optional_value():
    result = llama("server", "-m /m.gguf --flash-attn ${MODE}")
    assert edits(result) == []
    assert "--flash-attn" in result.finding("manifest.not-checked")["message"]
    assert edits(llama("server", "-m /m.gguf --flash-attn --threads ${COUNT}"))


def test_a_chat_template_has_no_placeholders():
    template = "{% for m in messages %}{{ m.content }}{% endfor %}"
    assert template in check_one(pod(args=["org/m", "--chat-template", template])).plan["argv"]


@pytest.mark.parametrize(("declared", "found"), [("N", []), ("OTHER", ["args.variable"])])
def test_the_parameters_of_an_openshift_template(declared, found):
    objects = [pod(args=["org/m", "--max-model-len", "${N}"])]
    template = {"kind": "Template", "parameters": [{"name": declared}], "objects": objects}
    assert problems(check_one(template)) == found


@pytest.mark.parametrize("definition", ["serve() {", "function serve {", "serve ()\n{"])
def test_a_functions_parameters_are_not_the_scripts(definition):
    result = check_one(shell(f"{definition}\nvllm serve m -tp ${{1:-2}}\n}}\nserve 1"))
    assert (result.status, result.plan["argv"]) == (0, ["vllm", "serve", "m"])
    assert check_one(shell(f"{definition}\n:\n}}\nvllm serve m -tp ${{1:-2}}")).status == 78


@pytest.mark.parametrize("installer", ["pip", "uv pip", "python3 -m pip -q"])
def test_a_script_that_installs_packages_may_bring_other_flags(installer):
    start = "vllm serve m --next-years-flag --swap-space 4"
    assert len(edits(check_one(shell(start)))) == 2
    result = check_one(shell(f"{installer} install -U vllm && {start}"))
    assert (problems(result), edits(result)) == ([], [])
    assert (
        check_one(shell(f"{installer} install a; vllm serve {' '.join(NO_SUCH_TYPE)}")).status == 0
    )
    assert check_one(shell(f"{installer} install a; vllm serve m", resources=None)).status == 78


def test_kserves_hugging_face_server_keeps_its_own_flags():
    def service(*args):
        own = {"modelFormat": {"name": "huggingface"}, "args": args, "resources": ONE_GPU}
        return check_one({"kind": "InferenceService", "spec": {"predictor": {"model": own}}})

    result = service("--model_id=org/m", "--backend=huggingface", "--task=text_generation")
    assert (problems(result), edits(result)) == ([], [])
    assert problems(service("--model_id=org/m", "--max_modle_len=9")) == ["args.unknown"]


@pytest.mark.parametrize(
    ("tag", "is_advised"),
    [(":latest", True), (":v0.32.0", True), (":preview", False), ("@sha256:" + "0" * 64, False)],
)
def test_a_pinned_image_may_need_what_the_newest_release_has_lost(tag, is_advised):
    env = [{"name": "VLLM_ATTENTION_BACKEND", "value": "TRITON_ATTN_VLLM_V1"}]
    result = check_one(pod(image=f"vllm/vllm-openai{tag}", args=["m", "--swap-space=4"], env=env))
    assert (bool(problems(result)), bool(edits(result))) == (is_advised, is_advised)


def test_lmcaches_version_is_not_vllms():
    result = check_one(pod(image="lmcache/vllm-openai:v0.4.2", args=["m", "--async-scheduling"]))
    assert problems(result) == []


@pytest.mark.parametrize(
    ("flag", "has_edit"), [("--max-model-length", True), ("--prot", True), ("--workers", False)]
)
def test_only_a_slip_of_the_hand_is_respelt(flag, has_edit):
    finding = check_one(pod(args=["org/m", flag, "9"])).finding("args.unknown")
    assert ("did you mean" in finding["fix"], bool(finding["edits"])) == (True, has_edit)


def test_another_programs_preflight_variable_makes_no_engine():
    service = {"image": "example/web", "environment": {"PREFLIGHT_MAX_AGE": "600"}}
    assert check_one(stack(a=service)).json["totals"]["passed_over"] == 1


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
    assert check_files({"compose.test-values.yaml": stack(a=GPUS)}).plan["engine"] == "vllm"


def test_a_repositorys_large_json_is_passed_over():
    result = check_files(
        {"m.yaml": pod(), "tokenizer.json": " " * (2**24 + 1)}, "--fail-on=warning"
    )
    assert (result.status, result.json["totals"]["passed_over"]) == (0, 1)


def test_a_runtimes_server_need_not_be_its_first_container():
    containers = [{"name": "proxy", "image": "envoy"}, {"name": "kserve-container", "image": VLLM}]
    runtime = {
        "kind": "ServingRuntime",
        "metadata": {"name": "r"},
        "spec": {"containers": containers},
    }
    predictor = {"model": {"runtime": "r", "resources": ONE_GPU}}
    result = check_one([runtime, {"kind": "InferenceService", "spec": {"predictor": predictor}}])
    assert result.plan["argv"][:3] == ["vllm", "serve", "/mnt/models"]


@pytest.mark.parametrize(
    "spec",
    [
        {"tolerations": [{"key": "nvidia.com/gpu"}]},
        {"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4"}},
        {"nodeSelector": {"node.kubernetes.io/instance-type": "g5.xlarge"}},
    ],
)
def test_a_pod_on_a_gpu_node_that_asks_for_none_is_warned(spec):
    manifest = pod(spec, resources=None)
    result = check_one(manifest)
    assert (result.status, problems(result)) == (0, ["gpu.none"])
    assert problems(check_one(patched([manifest], edits(result)))) == []


def test_swarm_reserves_gpus_as_generic_resources():
    resource = {"discrete_resource_spec": {"kind": "NVIDIA-GPU", "value": 1}}
    deploy = {"resources": {"reservations": {"generic_resources": [resource]}}}
    assert problems(check_one(stack(a={"command": "org/m", "deploy": deploy}))) == []


@pytest.mark.parametrize(("visible", "status"), [("0", 0), ("all", 0), ("void", 78), ("none", 78)])
def test_nvidias_runtime_gives_what_its_variable_names(visible, status):
    service = {"runtime": "nvidia", "environment": {"NVIDIA_VISIBLE_DEVICES": visible}}
    assert check_one(stack(a={"command": "org/m"} | service)).status == status


def seeing(gpu):
    return {"environment": {"NVIDIA_VISIBLE_DEVICES": gpu}}


def placed(host):
    return seeing("0") | {"deploy": {"placement": {"constraints": [f"node.hostname=={host}"]}}}


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        (GPUS | seeing("0"), GPUS | seeing("1"), 0),
        (GPUS | seeing("1"), GPUS | seeing("1"), 78),
        (GPUS | {"env_file": "a.env"}, GPUS | {"env_file": "b.env"}, 0),
        (GPUS | {"env_file": "a.env"}, GPUS | {"env_file": "a.env"}, 78),
        (placed("a"), placed("b"), 0),
    ],
)
def test_services_that_may_each_have_a_gpu_are_not_refused(first, second, status):
    greedy = {"command": "org/m --gpu-memory-utilization 0.9"}
    assert check_one(stack(a=greedy | first, b=greedy | second)).status == status


def test_a_second_compose_file_may_take_its_gpus_from_the_first():
    own = stack(a={"command": "org/m"})
    assert check_files({"compose.yaml": stack(a=GPUS), "compose.prod.yaml": own}).status == 0
    assert check_files({"compose.yaml": stack(b=GPUS), "compose.prod.yaml": own}).status == 78


def test_uncounted_gpus_are_as_many_as_the_start_asks_for():
    manifest = stack(a={"command": "org/m -tp 4", "ipc": "host"} | GPUS)
    result = check_one(manifest, "--gpu=H100", "--model", model("qwen-72b"))
    assert (problems(result), result.json["totals"]["sized"]) == ([], 1)


def test_no_card_is_asked_for_that_could_not_be_named():
    manifest = pod(resources={"limits": {"google.com/tpu": 1}})
    finding = check_one(manifest, "--model", model()).finding("manifest.not-checked")
    assert (finding["fix"], "NVIDIA's and AMD's" in finding["message"]) == (None, True)


@pytest.mark.parametrize(
    ("ports", "probed", "fixes"),
    [
        ({"http": 8080}, 8000, ["declare port 8000"]),
        ({"a": 8080, "b": 9090}, None, ["declare port 8000"]),
        ({"a": 9090, "b": 8080}, 8080, ["pass `--port 8080`"] * 2),
        ({"kv-events": 5557, "head": 6379}, None, []),
    ],
)
def test_the_engine_is_moved_only_to_a_port_that_is_meant(ports, probed, fixes):
    declared = [{"name": name, "containerPort": port} for name, port in ports.items()]
    probe = {"httpGet": {"port": probed}} if probed else None
    findings = check_one(pod(ports=declared, readinessProbe=probe)).plan["findings"]
    said = [each["fix"] for each in findings if each["code"] == "manifest.port"]
    assert all(fix in each for fix, each in zip(fixes, said, strict=True))


@pytest.mark.parametrize(
    ("limit", "key"),
    [
        ({"mem_limit": "1g"}, "`mem_limit: "),
        (
            {"deploy": {"resources": {"limits": {"memory": "1g"}}}},
            "`deploy.resources.limits.memory: ",
        ),
    ],
)
def test_a_memory_fix_names_the_key_that_the_service_uses(limit, key):
    result = check_one(stack(a={"command": "org/m"} | GPUS | limit), "--format", "text")
    assert f"Fix: set {key}" in result.text


def test_a_comment_inside_a_folded_command_is_put_on_the_command():
    text = (
        f"services:\n  a:\n    image: {VLLM}\n    gpus: all\n    command: >\n      m\n      # off\n"
    )
    assert check_one(text).finding("args.stray")["line"] == 5
