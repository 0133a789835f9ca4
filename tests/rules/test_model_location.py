"""A modelcar's link and a ModelScope id are left to the engine, and a download needs space."""

import json
import os

import pytest

from lab.models import sparse_gguf
from lab.pod import GIB, Pod, limited
from lab.server import LAUNCHER, SYSTEM_PATH
from support.checkpoints import SHARD
from support.hubs import serving_hub
from support.locating import BOTH_ENGINES
from support.models import model, write
from support.planning import described, described_here, llama_pod, plan, run
from support.trees import program, tree


def test_a_modelcars_link_is_not_resolved(tmp_path):
    (tmp_path / "models").symlink_to(f"/proc/{os.getpid()}/root{model()}")
    assert plan(BOTH_ENGINES, tmp_path / "models").argv[2] == str(tmp_path / "models")


def test_a_modelcar_of_another_uid_is_refused_at_once(public_launcher, public_folder):
    (public_folder / "models").symlink_to(f"/proc/{os.getpid()}/root/models")
    tree(public_folder, {"machine.json": json.dumps(llama_pod())})
    args = ["plan", "--machine", public_folder / "machine.json", "-m", public_folder / "models"]
    with limited(Pod(GIB, uid=1010)) as cgroups:
        program, *words = cgroups.command([public_launcher, *args])
        result = run(*words, launcher=program, env={"MODEL_INIT_MODE": "async"})
    assert result.returncode == 78
    assert "the same `runAsUser`" in result.stderr


def test_under_modelscope_a_folder_is_sized_and_an_id_is_left_to_vllm():
    assert (
        plan(BOTH_ENGINES, model(), VLLM_USE_MODELSCOPE="True").argv
        == plan(BOTH_ENGINES, model()).argv
    )
    remote = plan(BOTH_ENGINES, "org/name", VLLM_USE_MODELSCOPE="1")
    assert (remote.codes("warning"), "model.remote" in remote.codes()) == ([], True)


# The sizes are those of sparse files, so the volume of the test's own folder is the full one.
LARGER_THAN_ANY_VOLUME = 2**43


def planned_download(tmp_path, size, *args, source=described_here, **env):
    folder = write(tmp_path / "repo")
    os.truncate(folder / SHARD, size)
    with serving_hub(folder) as url:
        return plan(
            BOTH_ENGINES, "org/name", *args, source=source, HF_ENDPOINT=url, HOME=tmp_path, **env
        )


@pytest.mark.parametrize(
    ("size", "args", "cached", "source", "is_reported"),
    [
        (LARGER_THAN_ANY_VOLUME, [], 0, described_here, True),
        (2**20, [], 0, described_here, False),
        (LARGER_THAN_ANY_VOLUME, [], LARGER_THAN_ANY_VOLUME, described_here, False),
        (LARGER_THAN_ANY_VOLUME, ["--load-format", "dummy"], 0, described_here, False),
        (LARGER_THAN_ANY_VOLUME, [], 0, described, False),
    ],
    ids=["too large", "small", "nearly downloaded", "no weights", "another machine"],
)
def test_only_what_is_left_to_download_here_needs_space(
    tmp_path, size, args, cached, source, is_reported
):
    blob = ".cache/huggingface/hub/models--org--name/blobs/a.incomplete"
    os.truncate(tree(tmp_path, {blob: ""}) / blob, cached)
    planned = planned_download(tmp_path, size, *args, source=source)
    assert ("model.no-space" in planned.codes()) == is_reported


@pytest.mark.parametrize("engine", ["vllm", "llama-server"])
@pytest.mark.parametrize(("volume", "status"), [("100m", 78), ("2g", 0)])
def test_a_download_is_refused_only_if_its_volume_is_too_small(
    pods, tmp_path, engine, volume, status
):
    """vLLM 0.32 and llama-server 9222 and 11669 each exit 1 with 257 MiB for 100 MiB."""
    folder = write(tmp_path / "repo")
    (folder / "m-Q4_K_M.gguf").symlink_to(sparse_gguf("qwen3-0.6b"))
    usage = "-c, --ctx-size N\n-hf, --hf-repo NAME"
    program(tmp_path / "bin" / engine, f'#!/bin/sh\necho "{usage}"\n')
    args = ["vllm", "serve", "org/name"] if engine == "vllm" else [engine, "-hf", "org/name"]
    mounted = f'mount -t tmpfs -o size={volume} none {tree(tmp_path / "v", {"a": ""})}; exec "$@"'
    with serving_hub(folder) as url:
        env = dict.fromkeys(["HF_HOME", "LLAMA_CACHE"], str(tmp_path / "v"))
        env |= {"HF_ENDPOINT": url, "PATH": f"{tmp_path}/bin:{SYSTEM_PATH}"}
        result = run("-m", "sh", "-c", mounted, "sh", LAUNCHER, *args, launcher="unshare", env=env)
    assert (result.returncode, "model.no-space" in result.stderr) == (status, bool(status))
