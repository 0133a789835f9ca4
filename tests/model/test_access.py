"""A hub model is sized from the cache or from remote headers, and only its own denial refuses."""

import http.server
import json
import os
import re
import time

import pytest

from support.files import serving_http
from support.hubs import serving_hub
from support.locating import BOTH_ENGINES, cached, gguf_at
from support.models import model, write
from support.planning import gpu, gpu_node, plan
from support.trees import tree


def test_a_hub_id_is_sized_from_the_cache(tmp_path):
    write(cached(tmp_path))
    gguf_at(cached(tmp_path, "org/name-GGUF") / "m-Q8_0.gguf")
    env = {"HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 1}
    pinned = plan(BOTH_ENGINES, "org/name@abc", **env)
    assert (pinned.argv[2], pinned.value("--revision"), pinned.memory.context) == (
        "org/name",
        "abc",
        8192,
    )
    for args in (["org/name-GGUF:Q8_0"], ["-hf", "org/name-GGUF:Q8_0"]):
        planned = plan(BOTH_ENGINES, *args, **env)
        assert (planned.argv[2], planned.memory.context) == ("org/name-GGUF:Q8_0", 32768)


def hub(folder, status=200, delay=0):
    """This mocks the hub's listing and file requests. `sent` counts the bytes of files."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(delay)
            if "/tree/" in self.path:
                files = [(path.name, path.stat().st_size) for path in folder.iterdir()]
                items = [{"type": "file", "path": n, "size": size, "oid": "0"} for n, size in files]
                return self.answer(status, json.dumps(items).encode())
            start, end = map(int, re.findall(r"\d+", self.headers["Range"]))
            with (folder / self.path.rpartition("/")[2]).open("rb") as file:
                return self.answer(206, os.pread(file.fileno(), end - start + 1, start))

        def answer(self, code, body):
            self.send_response(code)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            Handler.sent += len(body)

    Handler.sent = 0
    return Handler


@pytest.mark.parametrize("is_gguf", [False, True])
def test_a_hub_id_is_sized_from_remote_headers_alone(tmp_path, is_gguf):
    folder = gguf_at(tmp_path / "repo/m-Q4_K_M.gguf").parent if is_gguf else model("llama-8b")
    handler, local = hub(folder), plan(BOTH_ENGINES, folder).memory
    with serving_http(handler) as url:
        args = ["-hf", "org/name"] if is_gguf else ["org/name"]
        remote = plan(BOTH_ENGINES, *args, HF_ENDPOINT=url, HF_HOME=tmp_path).memory
    assert remote.weights == pytest.approx(local.weights, rel=0.001)
    assert handler.sent < 4 * 2**20


@pytest.mark.parametrize(
    ("status", "delay", "offline"),
    [(200, 0, 1), (401, 0, 0), (404, 0, 0), pytest.param(200, 9, 0, marks=pytest.mark.slow)],
)
def test_a_hub_that_is_offline_gated_or_slow_costs_one_warning(tmp_path, status, delay, offline):
    with serving_http(hub(model(), status, delay)) as url:
        planned = plan(
            BOTH_ENGINES, "org/name", HF_ENDPOINT=url, HF_HOME=tmp_path, HF_HUB_OFFLINE=offline
        )
    assert planned.codes("warning", "error") == ["model.unsized"]


def test_offline_vllm_reads_the_usual_cache_whatever_its_download_folder(tmp_path):
    write(cached(tmp_path / "hf/hub"))
    env = {"HF_HOME": "~/hf", "HOME": tmp_path, "HF_HUB_OFFLINE": 1}
    planned = plan(BOTH_ENGINES, "org/name", "--download-dir", tmp_path / "empty", **env)
    assert (planned.codes("warning"), planned.memory.context) == ([], 8192)


@pytest.mark.parametrize(
    ("files", "selector", "advice"),
    [(["config.json"], "", "the vLLM image"), (["m-Q2_K.gguf"], ":Q8_0", "its files: m-Q2_K.gguf")],
)
def test_a_repository_that_lacks_the_gguf_is_told_so(tmp_path, files, selector, advice):
    with serving_http(hub(tree(tmp_path / "repo", dict.fromkeys(files, "{}")))) as url:
        planned = plan(
            BOTH_ENGINES, "-hf", f"org/name{selector}", HF_ENDPOINT=url, HF_HOME=tmp_path
        )
    assert advice in planned.said("model.unsized")


# huggingface_hub's `hf_raise_for_status` tells the hub's denials apart by these headers.
NO_REPO = (404, {"X-Error-Code": "RepoNotFound"})
NO_LOGIN = (401, {"X-Error-Message": "Invalid username or password."})
NO_REVISION = (404, {"X-Error-Code": "RevisionNotFound"})
GATED = (403, {"X-Error-Code": "GatedRepo"})
EITHER_ENGINE = pytest.mark.parametrize("args", [["org/name"], ["-hf", "org/name"]])


def denied_plan(tmp_path, args, listing, files, machine=BOTH_ENGINES, **env):
    folder = gguf_at(write(tmp_path / "repo") / "m-Q4_K_M.gguf").parent
    with serving_hub(folder, listing, files) as url:
        return plan(machine, *args, HF_ENDPOINT=url, HOME=tmp_path, **env)


@EITHER_ENGINE
@pytest.mark.parametrize(
    ("listing", "files", "reason"),
    [
        (NO_REPO, NO_REPO, "does not exist"),
        (NO_LOGIN, NO_LOGIN, "is private"),
        (NO_REVISION, NO_REVISION, "no such revision"),
        (None, GATED, "is gated"),
    ],
)
def test_the_hubs_own_denial_is_refused(tmp_path, args, listing, files, reason):
    assert reason in denied_plan(tmp_path, args, listing, files).refusal("model.denied")


@EITHER_ENGINE
@pytest.mark.parametrize(
    ("listing", "files"),
    [
        ((403, {}), (403, {})),
        (None, (404, {})),
        ((503, NO_REPO[1]), (503, NO_REPO[1])),
        ((429, {}), (429, {})),
        (NO_REPO, None),
    ],
    ids=["proxy", "mirror", "outage", "rate limit", "mirror that lists nothing"],
)
def test_any_other_denial_only_warns(tmp_path, args, listing, files):
    planned = denied_plan(tmp_path, args, listing, files)
    assert planned.codes("warning", "error") == ["model.unsized"]


@pytest.mark.parametrize(
    ("args", "kept"),
    [
        (["org/name"], "huggingface/hub/models--org--name/snapshots/old/config.json"),
        (["org/name", "--download-dir", "/absent"], "huggingface/hub/models--org--name/blobs/a"),
        (["-hf", "org/name"], "llama.cpp/org_name_m-Q4_K_M.gguf"),
    ],
)
def test_a_denied_model_launches_if_a_cache_holds_any_of_it(tmp_path, args, kept):
    tree(tmp_path / ".cache", {kept: "{}"})
    assert not denied_plan(tmp_path, args, NO_REPO, NO_REPO).refused


def test_a_denial_only_warns_if_the_engine_may_get_the_model_another_way(tmp_path):
    with_plugin = gpu_node(gpu(), general_plugins=["own"])
    for more in ({"machine": with_plugin}, {"HF_PROFILE": "work"}):
        planned = denied_plan(tmp_path / next(iter(more)), ["org/name"], NO_REPO, NO_REPO, **more)
        assert (planned.refused, planned.codes("warning")) == (False, ["model.denied"])


def test_a_gguf_at_a_revision_that_the_hub_denies_is_refused(tmp_path):
    planned = denied_plan(tmp_path, ["org/name-GGUF@v9:Q4_K_M"], NO_REVISION, NO_REVISION)
    assert "org/name-GGUF@v9" in planned.refusal("model.denied")


def test_a_denied_draft_model_warns(tmp_path):
    drafting = json.dumps({"model": "org/draft", "num_speculative_tokens": 2})
    planned = denied_plan(tmp_path, [model(), "--speculative-config", drafting], NO_REPO, NO_REPO)
    assert planned.codes("warning", "error") == ["model.denied"]
