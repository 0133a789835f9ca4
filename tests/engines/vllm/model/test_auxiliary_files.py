"""A start is refused only over the config, tokenizer and code that it reads."""

import pytest

from support.checkpoints import SCANNED_NODE, UNLISTED, roomy_node
from support.files import LFS_POINTER, edit_config
from support.planning import plan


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
