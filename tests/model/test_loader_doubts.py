"""Which files a start reads, and that it is refused only over those."""

import json
import shutil

import pytest

from support.families import vllms, write_family
from support.files import LFS_POINTER, edit_config
from support.models import write
from support.planning import gpu, gpu_node, plan

INDEX = "model.safetensors.index.json"
UNLISTED = {"model_type": "new", "architectures": ["NewForCausalLM"]}


def node(version="0.32.0", **vllm):
    return gpu_node(gpu("140Gi", "9.0"), version=version, **vllm)


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "model")


@pytest.fixture
def both_configs(tmp_path):
    """params.json states 131,072 tokens, and config.json 32,768."""
    folder = write_family(tmp_path, "mistral_params")
    other = write_family(tmp_path, "mistral")
    shutil.copy(other / "config.json", folder)
    (other / "model.safetensors").rename(folder / "model.safetensors")
    return folder


@pytest.mark.parametrize(
    ("version", "flags", "consolidated", "length"),
    [
        ("0.32.0", [], True, 131072),
        ("0.32.0", ["--config-format", "hf"], True, 32768),
        ("0.32.0", [], False, 32768),
        ("0.32.0", ["--config-format", "mistral"], False, 131072),
        ("0.15.1", [], False, 131072),
        ("0.11.2", [], True, 32768),
        ("0.11.2", ["--config-format", "mistral"], True, 131072),
    ],
)
def test_params_json_is_read_where_vllm_reads_it(
    both_configs, version, flags, consolidated, length
):
    if not consolidated:
        (both_configs / "consolidated.safetensors").unlink()
    assert plan(node(version), both_configs, *flags).memory.context == length
    longer = plan(node(version), both_configs, *flags, "--max-model-len", 65536)
    assert longer.refused == (length < 65536)


def test_an_undated_vllm_may_read_either_config(both_configs):
    planned = plan(node("0.1.dev1"), both_configs, "--max-model-len", 200_000)
    assert not planned.refused
    assert "either" in planned.said("model.estimated")


def test_params_json_without_a_length_refuses_none(both_configs):
    params = json.loads((both_configs / "params.json").read_text())
    del params["max_position_embeddings"]
    (both_configs / "params.json").write_text(json.dumps(params))
    planned = plan(node(), both_configs, "--max-model-len", 65536)
    assert (planned.refused, planned.codes("warning")[:1]) == (False, ["context.beyond-model"])
    assert planned.memory.weights == pytest.approx(vllms("mistral_params")["weights"])


def test_a_config_that_another_parser_reads_is_not_judged(folder):
    (folder / "config.json").unlink()
    assert plan(node(), folder).refusal("model.no-config")
    assert "model.no-config" not in plan(node(), folder, "--config-format", "plugin").codes()
    (folder / "model_index.json").write_text("{}")
    assert not plan(node(), folder).refused


def move_weights(folder):
    (folder / "transformer").mkdir()
    for shard in folder.glob("*.safetensors"):
        shard.rename(folder / "transformer" / shard.name)


def test_weights_that_an_index_names_in_a_subfolder_are_sized(folder):
    before = plan(node(), folder).memory.weights
    move_weights(folder)
    (folder / INDEX).write_text(
        (folder / INDEX).read_text().replace('"model-', '"transformer/model-')
    )
    planned = plan(node(), folder)
    assert (planned.codes("warning", "error"), planned.memory.weights) == ([], before)


def test_weights_in_a_subfolder_may_be_found(folder):
    move_weights(folder)
    (folder / INDEX).unlink()
    planned = plan(node(), folder)
    assert (planned.refused, planned.codes("warning")) == (False, ["model.no-weights"])
    shutil.rmtree(folder / "transformer")
    assert plan(node(), folder).refusal("model.no-weights")
    assert "model.no-weights" not in plan(node(), folder, "-dp", 2, "-dpl", 0).codes()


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
    assert plan(node(), folder).refusal(code)
    edit_config(folder, **UNLISTED)
    planned = plan(node(), folder)
    assert (planned.refused, planned.codes("warning")) == (False, [code])


def test_the_main_weights_of_any_model_must_be_whole(folder):
    edit_config(folder, **UNLISTED)
    (folder / "model-00002-of-00003.safetensors").write_text(LFS_POINTER)
    assert plan(node(), folder).refusal("model.lfs-pointer")


def test_a_number_in_quotes_is_refused_where_transformers_reads_it(folder):
    edit_config(folder, hidden_size="576")
    assert "hidden_size" in plan(node(), folder).refusal("model.config-invalid")
    edit_config(folder, **UNLISTED)
    assert not plan(node(), folder).refused


def test_a_tokenizer_that_we_do_not_list_is_not_refused(folder):
    (folder / "tokenizer.json").unlink()
    assert not plan(node(), folder, "--tokenizer-mode", "a_plugins_own").refused
    (folder / "tokenizer.tok.json").write_text("{}")
    assert not plan(node(), folder).refused


def test_mistrals_tokenizer_reads_none_of_transformers_files(folder):
    (folder / "tekken.json").write_text("{}")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).write_text(LFS_POINTER)
    assert not plan(node(), folder).refused
    assert plan(node(), folder, "--tokenizer-mode", "hf").refusal("model.lfs-pointer")


def test_an_absent_draft_shard_stops_only_a_vllm_that_checks_the_index(folder):
    index = json.loads((folder / INDEX).read_text())
    index["weight_map"]["mtp.layers.0.weight"] = "mtp.safetensors"
    (folder / INDEX).write_text(json.dumps(index))
    assert plan(node("0.26.0"), folder).refusal("model.shard-missing")
    assert not plan(node("0.25.1"), folder).refused
    assert not plan(node(), folder, "--load-format", "runai_streamer").refused


def test_a_gap_in_the_numbering_that_loses_no_layer_only_warns(folder):
    (folder / INDEX).unlink()
    for shard in folder.glob("*.safetensors"):
        shard.rename(folder / shard.name.replace("of-00003", "of-00004"))
    planned = plan(node(), folder)
    assert (planned.refused, planned.codes("warning")) == (False, ["model.shard-missing"])


@pytest.mark.parametrize(
    ("install", "refused"),
    [({"configs": ["chatglm"]}, True), ({"configs": ["new"]}, False), ({}, False)],
)
def test_an_absent_config_class_matters_only_if_vllm_has_none(folder, install, refused):
    edit_config(folder, model_type="new", auto_map={"AutoConfig": "configuration_new.Config"})
    assert plan(node(**install), folder, "--trust-remote-code").refused == refused


def test_a_second_copy_of_the_weights_counts_once(tmp_path):
    folder = write_family(tmp_path, "llama")
    (folder / "model.fp16.safetensors").symlink_to("model.safetensors")
    planned = plan(gpu_node(gpu()), folder)
    assert (planned.refused, planned.memory.weights) == (False, vllms("llama")["weights"])


def test_params_json_of_a_new_kind_is_only_estimated(tmp_path):
    folder = write_family(tmp_path, "mistral_params", model_type="mistral_large_9")
    assert "mistral_large_9" in plan(node(), folder).said("model.estimated")
