"""A modelcar's link and a ModelScope id are left for the engine to follow."""

import json
import os

from lab.pod import GIB, Pod, limited
from support.locating import BOTH_ENGINES
from support.models import model
from support.planning import llama_pod, plan, run
from support.trees import tree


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
