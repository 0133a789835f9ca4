"""The card, the model and the neighbours of a container."""

import http.server
import json
import os
import re
from collections import Counter

import pytest

from entrypoint.core.errors import UsageError
from entrypoint.util.units import GIB
from lab.models import sparse_gguf
from support.checking import LLAMA, check_one, pod, stack
from support.files import serving_http
from support.models import model

PRODUCT = "nvidia.com/gpu.product"


def affinity(*names):
    term = {"matchExpressions": [{"key": PRODUCT, "operator": "In", "values": names}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}}


@pytest.mark.parametrize(
    ("spec", "resource", "card"),
    [
        ({"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}}, "gpu", "H100"),
        ({"nodeSelector": {"node.kubernetes.io/instance-type": "g5.xlarge"}}, "gpu", "A10G"),
        (affinity("NVIDIA-H200", "NVIDIA-L40S"), "gpu", "L40S"),
        ({}, "mig-3g.71gb", "H200 MIG 3g.71gb"),
        ({"nodeSelector": {PRODUCT: "NVIDIA-H100-80GB-HBM3"}}, "mig-3g.40gb", "H100.* MIG 3g.40gb"),
        ({"nodeSelector": {PRODUCT: "Next-Years-Card"}}, "gpu", "L4"),
    ],
)
def test_the_card_is_the_manifests_or_else_the_options(spec, resource, card):
    manifest = pod(spec, resources={"limits": {f"nvidia.com/{resource}": 1}})
    assert re.search(card, check_one(manifest, "--gpu", "L4").finding("gpu")["message"])


@pytest.mark.parametrize(("names", "status"), [(["NVIDIA-L4"], 78), (["NVIDIA-L4", "B200"], 0)])
def test_it_refuses_only_on_a_card_that_is_certain(names, status):
    result = check_one(pod(affinity(*names)), "--model", model("qwen-72b"))
    assert (result.status, "memory.weights" in result.codes()) == (status, True)


def test_without_a_card_it_says_how_to_name_one():
    result = check_one(pod(), "--model", model())
    assert "--gpu" in result.finding("manifest.not-checked")["fix"]
    assert (result.json["totals"]["sized"], result.json["totals"]["not_checked"]) == (0, 1)


def test_all_gpus_are_as_many_as_the_option_counts():
    manifest = stack(a={"command": "org/m -tp 2", "gpus": "all", "ipc": "host"})
    statuses = [check_one(manifest, "--gpu", gpu).status for gpu in ("L4", "L4:1", "L4:2")]
    assert statuses == [0, 78, 0]


def test_each_model_has_its_own_stand_in():
    manifest = stack(
        small={"command": "org/small", "gpus": "all"},
        large={"command": "--model /m", "gpus": "all"},
        gguf={"image": LLAMA, "command": "-m /m.gguf", "mem_limit": "8g"},
        other={"command": "org/other", "gpus": "all"},
    )
    named = [f"--model=org/small={model()}", f"--model=large={model('llama-8b')}"]
    plans = check_one(manifest, "--gpu=L4", *named, "--model", sparse_gguf("qwen3-0.6b")).json[
        "plans"
    ]
    gibs = [plan["memory"] and round(plan["memory"]["weights"] / GIB) for plan in plans]
    assert (gibs[:2], gibs[2] is None, gibs[3]) == ([0, 15], False, None)
    with pytest.raises(UsageError, match="/absent does not exist"):
        check_one(manifest, "--model", "large=/absent")


@pytest.fixture
def hub(tmp_path):
    files = {path.name: path for path in model().iterdir()} | {"m-Q8_0.gguf": sparse_gguf("gemma2")}

    class Handler(http.server.BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self):
            Handler.requests.append(
                (self.path, self.headers["Range"], self.headers["Authorization"])
            )
            if "/tree/" in self.path:
                sizes = {name: os.path.getsize(file) for name, file in files.items()}
                items = [{"type": "file", "path": n, "size": sizes[n], "oid": "0"} for n in sizes]
                code, body = 200, json.dumps(items).encode()
            else:
                start, end = map(int, re.findall(r"\d+", self.headers["Range"]))
                with open(files[self.path.rpartition("/")[2]], "rb") as file:
                    code, body = 206, os.pread(file.fileno(), end - start + 1, start)
            self.send_response(code)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    Handler.requests = []
    with serving_http(Handler) as url:
        Handler.env = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path), "HF_TOKEN": "ours"}
        yield Handler


def test_the_hub_is_asked_once_for_each_thing_and_only_on_request(hub):
    own = [
        {"name": "HF_ENDPOINT", "value": f"{hub.env['HF_ENDPOINT']}/theirs"},
        {"name": "HF_TOKEN", "value": "theirs"},
    ]
    service = {"model": {"uri": "hf://org/m"}, "template": pod(name="main", args=None)["spec"]}
    manifests = [
        pod(env=own),
        pod(args=["--model=org/m", "--trust-remote-code"]),
        {"kind": "LLMInferenceService", "spec": service},
        pod(image=LLAMA, args=["-hf", "org/m:Q8_0"], env=own, resources=None),
    ]
    assert check_one(manifests, "--gpu=L4", env=hub.env).json["totals"]["sized"] == 0
    assert hub.requests == []
    assert check_one(manifests, "--gpu=L4", "--hub", env=hub.env).json["totals"]["sized"] == 4
    assert set(Counter(hub.requests).values()) == {1}
    assert {(path.startswith("/theirs"), token) for path, _, token in hub.requests} == {
        (False, "Bearer ours")
    }


def sharing(fraction=None, gpu="0", **more):
    flag = f" --gpu-memory-utilization {fraction}" if fraction else ""
    return {"command": f"org/m{flag}", "gpus": [{"device_ids": [gpu]}]} | more


@pytest.mark.parametrize(
    ("first", "second", "levels"),
    [
        (sharing(), sharing(), ["warning", "warning"]),
        (sharing(0.7), sharing(0.4), ["error"]),
        (sharing(0.6), sharing(0.6, gpus="all"), ["error", "error"]),
        (sharing(0.4, deploy={"replicas": 3}), sharing(0.9, "1"), ["error"]),
        (sharing(0.5), sharing(0.4), []),
        (sharing(), sharing(gpu="1"), []),
        (sharing(), sharing(gpus="all", environment=["CUDA_VISIBLE_DEVICES=1"]), []),
        (sharing(profiles=["a"]), sharing(profiles=["b"]), []),
        (sharing(), sharing("${SHARE}"), []),
    ],
)
def test_services_on_one_gpu_are_added_up(first, second, levels):
    plans = check_one(stack(a=first, b=second)).json["plans"]
    found = [f for plan in plans for f in plan["findings"] if f["code"] == "manifest.gpu-shared"]
    assert [finding["level"] for finding in found] == levels


def test_a_limit_below_the_need_is_flagged_and_no_request_above_it_is_advised():
    manifest = pod(resources={"limits": {"nvidia.com/gpu": 1, "memory": "1Gi"}})
    result = check_one(manifest, "--gpu=L4", "--model", model(), "--fail-on=warning")
    assert (result.status, result.codes("warning")) == (78, ["manifest.memory-limit"])
    assert "requests: " not in result.text


@pytest.mark.parametrize(
    ("manifest", "meant"),
    [
        (pod(args=["org/m", "--max-modle-len=9"]), "--max-model-len=9"),
        (pod(image=LLAMA, args=["-m", "/m.gguf", "--ctx-sise", "9"]), "--ctx-size 9"),
    ],
)
def test_a_misspelt_flag_is_flagged(manifest, meant):
    assert f"did you mean `{meant}`?" in check_one(manifest).finding("args.unknown")["fix"]
