"""Test how the user's name for a model leads to its file or folder."""

import pytest

from lab.models import EMBEDDER, checkpoint
from support.locating import BOTH_ENGINES, cached, gguf_at
from support.models import write
from support.planning import llama_pod, plan


def test_a_checkpoint_names_the_other_engine():
    assert "vLLM" in plan(llama_pod(), "-m", checkpoint(EMBEDDER)).refusal("model.format")


@pytest.mark.parametrize("named", [".", "org", "org/name/config.json"])
def test_a_path_near_the_model_finds_it_and_keeps_its_name(tmp_path, named):
    folder = write(tmp_path / "org/name")
    planned = plan(BOTH_ENGINES, tmp_path / named)
    assert (planned.argv[2], planned.value("--served-model-name")) == (
        str(folder),
        str(tmp_path / named),
    )


def test_a_mounted_hub_cache_gives_its_main_revision(tmp_path):
    main = write(cached(tmp_path / "hub"))
    write(main.with_name("older"))
    assert plan(BOTH_ENGINES, tmp_path).argv[2] == str(main)


def test_several_models_are_listed_and_a_selector_picks_one(tmp_path):
    files = [gguf_at(tmp_path / name) for name in ("m-Q4_K_M.gguf", "m-Q8_0.gguf", "mmproj.gguf")]
    assert f"2 models: {files[0]}, {files[1]}" in plan(BOTH_ENGINES, "-m", tmp_path).refusal(
        "model.ambiguous"
    )
    assert plan(BOTH_ENGINES, "-m", f"{tmp_path}:q8_0").value("--model") == str(files[1])


def test_an_absent_path_says_what_is_there(tmp_path):
    assert "is empty" in plan(BOTH_ENGINES, tmp_path).refusal("model.missing")
    write(tmp_path / "chat")
    assert "holds chat" in plan(BOTH_ENGINES, tmp_path / "caht").refusal("model.missing")


def test_a_search_ends_in_a_loop_of_links(tmp_path):
    for name in "abc":
        (tmp_path / name).symlink_to(tmp_path)
    assert plan(BOTH_ENGINES, tmp_path).refusal("model.missing")


def test_remote_stores_pass_through():
    planned = plan(BOTH_ENGINES, "s3://bucket/model", "--load-format", "runai_streamer")
    assert planned.argv[2:] == ("s3://bucket/model", "--load-format", "runai_streamer")
    assert planned.codes("warning", "error") == []
