import http.server
import json
import os
import re
import time

import pytest

from lab.models import sparse_gguf
from lab.pod import GIB, Pod, limited
from support.files import LFS_POINTER, serving_http
from support.models import model, write
from support.planning import gpu, gpu_node, llama_pod, plan, run
from support.trees import tree

BOTH = gpu_node(gpu()) | {"llama_server": {"device": "cpu"}}


def gguf_at(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(sparse_gguf("gemma2"))
    return path


def cached(cache, repo="org/name"):
    root = tree(cache / f"models--{repo.replace('/', '--')}", {"refs/main": "abc"})
    return root / "snapshots/abc"


def test_the_format_picks_the_engine(tmp_path):
    assert plan(BOTH, model()).engine == "vllm"
    assert plan(BOTH, gguf_at(tmp_path / "m.gguf").parent).engine == "llama-server"


@pytest.mark.parametrize("named", [".", "org", "org/name/config.json"])
def test_a_path_near_the_model_finds_it_and_keeps_its_name(tmp_path, named):
    folder = write(tmp_path / "org/name")
    planned = plan(BOTH, tmp_path / named)
    assert (planned.argv[2], planned.value("--served-model-name")) == (
        str(folder),
        str(tmp_path / named),
    )


def test_a_mounted_hub_cache_gives_its_main_revision(tmp_path):
    main = write(cached(tmp_path / "hub"))
    write(main.with_name("older"))
    assert plan(BOTH, tmp_path).argv[2] == str(main)


def test_several_models_are_listed_and_a_selector_picks_one(tmp_path):
    files = [gguf_at(tmp_path / name) for name in ("m-Q4_K_M.gguf", "m-Q8_0.gguf", "mmproj.gguf")]
    assert f"2 models: {files[0]}, {files[1]}" in plan(BOTH, "-m", tmp_path).refusal(
        "model.ambiguous"
    )
    assert plan(BOTH, "-m", f"{tmp_path}:q8_0").value("--model") == str(files[1])


def test_an_absent_path_says_what_is_there(tmp_path):
    assert "is empty" in plan(BOTH, tmp_path).refusal("model.missing")
    write(tmp_path / "chat")
    assert "holds chat" in plan(BOTH, tmp_path / "caht").refusal("model.missing")


def test_a_search_ends_in_a_loop_of_links(tmp_path):
    for name in "abc":
        (tmp_path / name).symlink_to(tmp_path)
    assert plan(BOTH, tmp_path).refusal("model.missing")


def test_remote_stores_pass_through():
    planned = plan(BOTH, "s3://bucket/model", "--load-format", "runai_streamer")
    assert planned.argv[2:] == ("s3://bucket/model", "--load-format", "runai_streamer")
    assert planned.codes("warning", "error") == []


def test_a_hub_id_is_sized_from_the_cache(tmp_path):
    write(cached(tmp_path))
    gguf_at(cached(tmp_path, "org/name-GGUF") / "m-Q8_0.gguf")
    env = {"HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 1}
    pinned = plan(BOTH, "org/name@abc", **env)
    assert (pinned.argv[2], pinned.value("--revision"), pinned.memory.context) == (
        "org/name",
        "abc",
        8192,
    )
    for args in (["org/name-GGUF:Q8_0"], ["-hf", "org/name-GGUF:Q8_0"]):
        planned = plan(BOTH, *args, **env)
        assert (planned.argv[2], planned.memory.context) == ("org/name-GGUF:Q8_0", 32768)


def hub(folder, status=200, delay=0):
    """A mock of the two calls that we make. `sent` counts the bytes of files."""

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
    handler, local = hub(folder), plan(BOTH, folder).memory
    with serving_http(handler) as url:
        args = ["-hf", "org/name"] if is_gguf else ["org/name"]
        remote = plan(BOTH, *args, HF_ENDPOINT=url, HF_HOME=tmp_path).memory
    assert remote.weights == pytest.approx(local.weights, rel=0.001)
    assert handler.sent < 4 * 2**20


@pytest.mark.parametrize(
    ("status", "delay", "offline"),
    [(200, 0, 1), (401, 0, 0), (404, 0, 0), pytest.param(200, 9, 0, marks=pytest.mark.slow)],
)
def test_a_hub_that_is_offline_gated_or_slow_costs_one_warning(tmp_path, status, delay, offline):
    with serving_http(hub(model(), status, delay)) as url:
        planned = plan(BOTH, "org/name", HF_ENDPOINT=url, HF_HOME=tmp_path, HF_HUB_OFFLINE=offline)
    assert planned.codes("warning", "error") == ["model.unsized"]


def test_a_modelcars_link_is_not_resolved(tmp_path):
    (tmp_path / "models").symlink_to(f"/proc/{os.getpid()}/root{model()}")
    assert plan(BOTH, tmp_path / "models").argv[2] == str(tmp_path / "models")


def test_a_modelcar_of_another_uid_is_refused_at_once(public_launcher, public_folder):
    (public_folder / "models").symlink_to(f"/proc/{os.getpid()}/root/models")
    tree(public_folder, {"machine.json": json.dumps(llama_pod())})
    args = ["plan", "--machine", public_folder / "machine.json", "-m", public_folder / "models"]
    with limited(Pod(GIB, uid=1010)) as cgroups:
        program, *words = cgroups.command([public_launcher, *args])
        result = run(*words, launcher=program, env={"MODEL_INIT_MODE": "async"})
    assert result.returncode == 78
    assert "the same `runAsUser`" in result.stderr


def test_offline_vllm_reads_the_usual_cache_whatever_its_download_folder(tmp_path):
    write(cached(tmp_path / "hf/hub"))
    env = {"HF_HOME": "~/hf", "HOME": tmp_path, "HF_HUB_OFFLINE": 1}
    planned = plan(BOTH, "org/name", "--download-dir", tmp_path / "empty", **env)
    assert (planned.codes("warning"), planned.memory.context) == ([], 8192)


def test_under_modelscope_a_folder_is_sized_and_an_id_is_left_to_vllm():
    assert plan(BOTH, model(), VLLM_USE_MODELSCOPE="True").argv == plan(BOTH, model()).argv
    remote = plan(BOTH, "org/name", VLLM_USE_MODELSCOPE="1")
    assert (remote.codes("warning"), "model.remote" in remote.codes()) == ([], True)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("<!DOCTYPE html>", "model.error-page"),
        (LFS_POINTER, "model.lfs-pointer"),
        ("", "model.empty"),
    ],
)
def test_a_failed_download_is_not_called_a_gguf_under_vllm(tmp_path, text, code):
    path = tree(tmp_path, {"m.gguf": text}) / "m.gguf"
    assert plan(BOTH, "vllm", "serve", path).refusal(code)


@pytest.mark.parametrize(
    ("files", "selector", "advice"),
    [(["config.json"], "", "the vLLM image"), (["m-Q2_K.gguf"], ":Q8_0", "has: m-Q2_K.gguf")],
)
def test_a_repository_that_lacks_the_gguf_is_told_so(tmp_path, files, selector, advice):
    with serving_http(hub(tree(tmp_path / "repo", dict.fromkeys(files, "{}")))) as url:
        planned = plan(BOTH, "-hf", f"org/name{selector}", HF_ENDPOINT=url, HF_HOME=tmp_path)
    assert advice in planned.said("model.unsized")
