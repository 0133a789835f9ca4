"""Test which weight files vLLM reads, whether they are whole, and their size."""

import json
import shutil

import pytest

from lab.oracle.compare import read
from support.checkpoints import INDEX, SCANNED_NODE, SHARD, UNLISTED, roomy_node
from support.families import vllms, write_family
from support.files import LFS_POINTER, edit_config
from support.planning import plan
from support.weights import MIXTURES, worst_error_and_highest_floor


def test_numbering_shows_an_absent_shard_without_an_index(folder):
    (folder / INDEX).unlink()
    (folder / SHARD).unlink()
    assert SHARD in plan(SCANNED_NODE, folder).refusal("model.shard-missing")


def test_a_stray_pointer_matters_only_without_an_index(folder):
    (folder / "other.safetensors").write_text(LFS_POINTER)
    (folder / "pytorch_model.bin").write_text(LFS_POINTER)
    assert not plan(SCANNED_NODE, folder).refused
    (folder / INDEX).unlink()
    assert "other.safetensors" in plan(SCANNED_NODE, folder).refusal("model.lfs-pointer")


def test_pickled_weights_are_sized_by_their_file(folder):
    for file in folder.glob("model*"):
        file.unlink()
    assert plan(SCANNED_NODE, folder).refusal("model.no-weights")
    assert not plan(SCANNED_NODE, folder, "--load-format", "dummy").refused
    (folder / "pytorch_model.bin").write_bytes(b"\x80\x02" * 5000)
    assert plan(SCANNED_NODE, folder).memory.weights == pytest.approx(10_000, abs=10)


def test_two_sets_of_weights_count_once(folder):
    once = plan(SCANNED_NODE, folder).memory.weights
    shutil.copy(folder / SHARD, folder / "consolidated.safetensors")
    assert plan(SCANNED_NODE, folder).memory.weights <= once
    streamed = plan(SCANNED_NODE, folder, "--load-format", "runai_streamer")
    assert streamed.codes("warning") == ["model.duplicate-weights"]


def move_weights(folder):
    (folder / "transformer").mkdir()
    for shard in folder.glob("*.safetensors"):
        shard.rename(folder / "transformer" / shard.name)


def test_weights_that_an_index_names_in_a_subfolder_are_sized(folder):
    before = plan(roomy_node(), folder).memory.weights
    move_weights(folder)
    (folder / INDEX).write_text(
        (folder / INDEX).read_text().replace('"model-', '"transformer/model-')
    )
    planned = plan(roomy_node(), folder)
    assert (planned.codes("warning", "error"), planned.memory.weights) == ([], before)


def test_weights_in_a_subfolder_may_be_found(folder):
    move_weights(folder)
    (folder / INDEX).unlink()
    planned = plan(roomy_node(), folder)
    assert (planned.refused, planned.codes("warning")) == (False, ["model.no-weights"])
    shutil.rmtree(folder / "transformer")
    assert plan(roomy_node(), folder).refusal("model.no-weights")
    assert "model.no-weights" not in plan(roomy_node(), folder, "-dp", 2, "-dpl", 0).codes()


@pytest.mark.parametrize(
    ("removed", "added", "code"),
    [
        ("model*", {"weights.pth": "\x80"}, "model.no-weights"),
        (INDEX, {"extra.safetensors": LFS_POINTER}, "model.lfs-pointer"),
        ("tokenizer.json", {}, "model.no-tokenizer"),
    ],
)
def test_a_model_that_we_do_not_know_may_read_other_files(folder, removed, added, code):
    for file in folder.glob(removed):
        file.unlink()
    for name, content in added.items():
        (folder / name).write_text(content)
    assert plan(roomy_node(), folder).refusal(code)
    edit_config(folder, **UNLISTED)
    planned = plan(roomy_node(), folder)
    assert (planned.refused, planned.codes("warning")) == (False, [code])


def test_the_main_weights_of_any_model_must_be_whole(folder):
    edit_config(folder, **UNLISTED)
    (folder / "model-00002-of-00003.safetensors").write_text(LFS_POINTER)
    assert plan(roomy_node(), folder).refusal("model.lfs-pointer")


def test_an_absent_draft_shard_stops_only_a_vllm_that_checks_the_index(folder):
    index = json.loads((folder / INDEX).read_text())
    index["weight_map"]["mtp.layers.0.weight"] = "mtp.safetensors"
    (folder / INDEX).write_text(json.dumps(index))
    assert plan(roomy_node("0.26.0"), folder).refusal("model.shard-missing")
    assert not plan(roomy_node("0.25.1"), folder).refused
    assert not plan(roomy_node(), folder, "--load-format", "runai_streamer").refused


def test_a_gap_in_the_numbering_that_loses_no_layer_only_warns(folder):
    (folder / INDEX).unlink()
    for shard in folder.glob("*.safetensors"):
        shard.rename(folder / shard.name.replace("of-00003", "of-00004"))
    planned = plan(roomy_node(), folder)
    assert (planned.refused, planned.codes("warning")) == (False, ["model.shard-missing"])


@pytest.mark.parametrize("name", [*MIXTURES, "deepseek_v4", "gemma2", "gemma4", "qwen3_vl_moe"])
def test_a_hub_model_is_sized_without_its_headers(name, tmp_path):
    folder = write_family(tmp_path, name)
    (folder / "model.safetensors").unlink()
    for shard in ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"):
        with (folder / shard).open("wb") as file:
            file.truncate(vllms(name)["weights"] // 2)
    error, floor = worst_error_and_highest_floor(read(folder, remote=True), name)
    assert error < 0.05
    assert 0.4 < floor <= 1
