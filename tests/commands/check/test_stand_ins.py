"""A local copy, or headers on the hub, stand in for a container's model."""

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
