"""The launcher sends a hub only what the engine would, and prints none of its secrets."""

import http.server
import json
import os
import re
from urllib.parse import urlsplit

import pytest

from lab.models import sparse_gguf
from lab.server import free_port
from support.files import serving_http
from support.models import model
from support.planning import llama_pod, run, vllm_pod
from support.trees import tree

VLLM, LLAMA = ("vllm", "serve", "org/name"), ("llama-server", "-hf", "org/name")
NOT_IMPLICIT = {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}


@pytest.fixture
def hub():
    files = {path.name: path for path in model().iterdir()} | {
        "m-Q4_K_M.gguf": sparse_gguf("gemma2")
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self):
            path = self.requestline.split()[1]  # `self.path` would have lost a doubled slash.
            Handler.requests.append((path, self.headers["Authorization"]))
            if path.startswith("/api/models/org/name/tree/"):
                sizes = {name: os.path.getsize(file) for name, file in files.items()}
                items = [{"type": "file", "path": n, "size": sizes[n], "oid": "0"} for n in sizes]
                return self.answer(200, json.dumps(items).encode(), Handler.next_page)
            if not path.startswith("/org/name/resolve/main/"):
                return self.answer(503, b"")
            start, end = map(int, re.findall(r"\d+", self.headers["Range"]))
            with open(files[path.rpartition("/")[2]], "rb") as file:
                return self.answer(206, os.pread(file.fileno(), end - start + 1, start))

        def answer(self, code, body, next_page=None):
            self.send_response(code)
            if next_page:
                self.send_header("Link", f'<{next_page}>; rel="next"')
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    Handler.requests, Handler.next_page = [], None
    with serving_http(Handler) as Handler.url:
        yield Handler


@pytest.fixture
def planning(tmp_path):
    machine = json.dumps(vllm_pod("8Gi") | llama_pod() | {"cpu": vllm_pod()["cpu"]})
    tree(tmp_path, {"machine.json": machine, "hf/token": "stored\n"})

    def plan(args, **env):
        env = {"HF_HOME": str(tmp_path / "hf"), **env}
        return run("plan", "--json", "--machine", tmp_path / "machine.json", *args, env=env)

    return plan


@pytest.mark.parametrize(
    ("args", "env", "sent"),
    [
        (LLAMA, {}, None),
        (LLAMA, {"HUGGING_FACE_HUB_TOKEN": "older"}, None),
        (LLAMA, {"HF_TOKEN": "variable", **NOT_IMPLICIT}, "Bearer variable"),
        ((*LLAMA, "-hft", "flag"), {"HF_TOKEN": "variable"}, "Bearer flag"),
        (VLLM, {}, "Bearer stored"),
        (VLLM, {"HF_TOKEN": "variable\n"}, "Bearer variable"),
        (VLLM, {"HF_TOKEN": "variable", **NOT_IMPLICIT}, None),
        ((*VLLM, "--hf-token", "flag"), NOT_IMPLICIT, "Bearer flag"),
        ((*VLLM, "--hf-token"), NOT_IMPLICIT, "Bearer stored"),
    ],
)
def test_a_token_goes_only_where_the_engine_would_send_it(hub, planning, args, env, sent):
    planning(args, HF_ENDPOINT=hub.url, **env)
    assert {token for _, token in hub.requests} == {sent}


@pytest.mark.parametrize(("args", "name"), [(VLLM, "HF_ENDPOINT"), (LLAMA, "MODEL_ENDPOINT")])
def test_only_a_listing_and_ranges_are_asked_for(hub, planning, tmp_path, args, name):
    result = planning(args, **{"HF_ENDPOINT": hub.url, name: f"{hub.url}/"})
    assert json.loads(result.stdout)["memory"]["weights"]
    folders = {os.path.dirname(urlsplit(path).path) for path, _ in hub.requests}
    assert folders == {"/api/models/org/name/tree", "/org/name/resolve/main"}
    assert os.listdir(tmp_path / "hf") == ["token"]


def test_a_hub_that_cannot_be_reached_is_not_waited_for(planning):
    result = planning(VLLM, HF_ENDPOINT=f"http://127.0.0.1:{free_port()}")
    assert "Connection refused" in result.stderr
    assert json.loads(result.stdout)["verdict"] == "launch"


@pytest.mark.parametrize("password", ["Zq81x/Wv73k", "Zq81x@Wv73k"])
def test_the_librarys_lines_are_not_printed(hub, planning, password):
    endpoint = hub.url.replace("://", f"://user:{password}@")
    hub.next_page = f"{endpoint}/busy"
    result = planning(VLLM, HF_ENDPOINT=endpoint, HF_HUB_VERBOSITY="debug", HF_DEBUG="1")
    assert "model.unsized" in result.stderr
    assert all(line.startswith("[preflight] ") for line in result.stderr.splitlines())
    assert not re.search("Zq81x|Wv73k", result.stdout + result.stderr)


def weights(result):
    return (json.loads(result.stdout)["memory"] or {}).get("weights")


@pytest.fixture
def another_quantisation(tmp_path):
    """The cache holds a larger file than the one that llama-server would choose on the hub."""
    repo = tree(tmp_path / "hf/hub/models--org--name", {"refs/main": "abc", "snapshots/abc/a": ""})
    (repo / "snapshots/abc/m-Q8_0.gguf").symlink_to(sparse_gguf("qwen3-0.6b"))


@pytest.mark.usefixtures("another_quantisation")
@pytest.mark.parametrize("env", [{}, {"HF_HUB_OFFLINE": "1"}, {"TRANSFORMERS_OFFLINE": "1"}])
def test_llama_servers_file_is_chosen_from_the_hubs_listing(hub, planning, env):
    on_hub = weights(planning(("llama-server", "-m", sparse_gguf("gemma2"))))
    assert weights(planning(LLAMA, HF_ENDPOINT=hub.url, **env)) == on_hub


@pytest.mark.usefixtures("another_quantisation")
def test_llama_servers_cache_decides_where_it_gets_no_listing(hub, planning):
    in_cache = weights(planning(("llama-server", "-m", sparse_gguf("qwen3-0.6b"))))
    assert weights(planning((*LLAMA, "--offline"), HF_ENDPOINT=hub.url)) == in_cache
    assert weights(planning(LLAMA, HF_ENDPOINT=f"http://127.0.0.1:{free_port()}")) == in_cache
    assert hub.requests == []


def test_fit_stays_offline_where_it_is_told_to(hub):
    env = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "1"}
    assert run("fit", "org/name:Q4_K_M", env=env).returncode == 78
    assert hub.requests == []
