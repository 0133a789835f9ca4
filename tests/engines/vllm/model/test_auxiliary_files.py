"""Test the model's type, its own code and the files beside its weights."""

import json

import pytest

from support.cards import H100
from support.checkpoints import SCANNED_NODE, UNLISTED, roomy_node
from support.files import LFS_POINTER, edit_config
from support.models import write
from support.planning import SERIOUS, gpu_node, plan
from support.vllm_arguments import LISTS, NODE_WITH_LISTS


def test_remote_code_is_refused_only_where_it_will_be_loaded(folder):
    edit_config(folder, auto_map={"AutoModelForCausalLM": "modeling_x.X"})
    assert "model.remote-code" not in plan(SCANNED_NODE, folder, "--trust-remote-code").codes()
    edit_config(folder, model_type="x", auto_map={"AutoConfig": "configuration_x.X"})
    assert "configuration_x.py" in plan(SCANNED_NODE, folder, "--trust-remote-code").refusal(
        "model.remote-code"
    )


def test_a_number_in_quotes_is_refused_where_transformers_reads_it(folder):
    edit_config(folder, hidden_size="576")
    assert "hidden_size" in plan(roomy_node(), folder).refusal("model.config-invalid")
    edit_config(folder, **UNLISTED)
    assert not plan(roomy_node(), folder).refused


def test_a_tokenizer_that_we_do_not_list_is_not_refused(folder):
    (folder / "tokenizer.json").unlink()
    assert not plan(roomy_node(), folder, "--tokenizer-mode", "a_plugins_own").refused
    (folder / "tokenizer.tok.json").write_text("{}")
    assert not plan(roomy_node(), folder).refused


def test_mistrals_tokenizer_reads_none_of_transformers_files(folder):
    (folder / "tekken.json").write_text("{}")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).write_text(LFS_POINTER)
    assert not plan(roomy_node(), folder).refused
    assert plan(roomy_node(), folder, "--tokenizer-mode", "hf").refusal("model.lfs-pointer")


@pytest.mark.parametrize(
    ("install", "refused"),
    [({"configs": ["chatglm"]}, True), ({"configs": ["new"]}, False), ({}, False)],
)
def test_an_absent_config_class_matters_only_if_vllm_has_none(folder, install, refused):
    edit_config(folder, model_type="new", auto_map={"AutoConfig": "configuration_new.Config"})
    assert plan(roomy_node(**install), folder, "--trust-remote-code").refused == refused


OWN_CODE = {"auto_map": {"AutoConfig": "org/code--own.Config"}}


@pytest.mark.parametrize(
    ("config", "flags", "install", "level", "code"),
    [
        ({}, "", {}, "error", "model.too-new"),
        ({}, "--trust-remote-code", {}, "error", "model.too-new"),
        ({}, "", {"general_plugins": ["acme"]}, "warning", "model.too-new"),
        ({}, "", {"version": "0.99.0"}, "warning", "model.too-new"),
        ({}, "", {"model_types": None}, None, None),
        ({"model_type": "llama", "architectures": ["NextForCausalLM"]}, "", {}, None, None),
        ({"model_type": "qwen4_moe"}, "", {"version": "0.35.0"}, "error", "model.too-new"),
        ({"model_type": "qwen4_moe"}, "", {"version": "0.36.0"}, None, None),
        (OWN_CODE, "", {}, "error", "model.remote-code"),
        (OWN_CODE, "--trust-remote-code", {}, None, None),
    ],
)
def test_a_model_type_that_the_engine_lacks(config, flags, install, level, code, tmp_path):
    write(tmp_path, **{"model_type": "next"} | config)
    planned = plan(gpu_node(H100, **LISTS | install), tmp_path, *flags.split())
    found = [(f.level, f.code) for f in planned.findings if f.level in SERIOUS]
    assert found == ([(level, code)] if code else [])


def test_a_model_that_cannot_be_sized_can_be_too_new(tmp_path):
    (write(tmp_path) / "config.json").write_text(json.dumps({"model_type": "next"}))
    assert plan(NODE_WITH_LISTS, tmp_path).refusal("model.too-new")


def test_a_hub_model_that_is_too_new_is_refused_only_where_the_cache_is_final(tmp_path):
    repository = tmp_path / "models--org--next"
    write(repository / "snapshots" / ("a" * 40), model_type="next")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    assert plan(NODE_WITH_LISTS, "org/next", HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1).refusal(
        "model.too-new"
    )
    assert plan(NODE_WITH_LISTS, "org/next", HF_HUB_CACHE=tmp_path).codes(*SERIOUS) == [
        "model.too-new"
    ]
