"""A checkpoint is described as vLLM will load it, and a refusal names the bad file."""

import json
import os

import pytest

from lab.models import CHAT, EMBEDDER, RERANKER, checkpoint
from lab.sparse_checkpoint import make_many_shards
from support.checkpoints import INDEX, SCANNED_NODE, SHARD, described_checkpoint, roomy_node
from support.families import vllms, write_family
from support.files import LFS_POINTER
from support.planning import plan


@pytest.mark.parametrize(
    ("hub_id", "task", "context"),
    [(CHAT, "generate", 8192), (EMBEDDER, "embed", 256), (RERANKER, "rerank", 512)],
)
def test_real_models(hub_id, task, context):
    assert described_checkpoint(checkpoint(hub_id)).task == task
    assert plan(SCANNED_NODE, checkpoint(hub_id)).memory.context == context


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        (SHARD, None, "model.shard-missing"),
        (SHARD, "", "model.empty"),
        (SHARD, LFS_POINTER, "model.lfs-pointer"),
        (SHARD, "<html>Sign in</html>", "model.error-page"),
        (SHARD, 20, "model.truncated"),
        (SHARD, 1_000_000, "model.truncated"),
        (SHARD, 2**30, "model.corrupt"),
        (INDEX, '{"weight_map": []}', "model.corrupt"),
        ("config.json", None, "model.no-config"),
        ("config.json", "\ufeff{}", "model.config-invalid"),
        ("config.json", '{\n"a": 1,\n}', "model.config-invalid"),
        ("config.json", "[" * 100_000, "model.limit"),
        ("tokenizer.json", None, "model.no-tokenizer"),
        ("tokenizer.json", LFS_POINTER, "model.lfs-pointer"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_by_name(folder, name, content, code):
    if content is None:
        (folder / name).unlink()
    elif isinstance(content, int):
        os.truncate(folder / name, content)
    else:
        (folder / name).write_text(content)
    assert name in plan(SCANNED_NODE, folder).refusal(code)


def test_no_chat_template_warns_and_none_is_invented(folder):
    (folder / "tokenizer_config.json").write_text(json.dumps({}))
    planned = plan(SCANNED_NODE, folder)
    assert (planned.codes("warning"), planned.argv[3:]) == (["model.no-chat-template"], ())


def test_a_terabyte_in_200_shards_is_within_the_limits(tmp_path):
    assert described_checkpoint(make_many_shards(tmp_path, 200)).weights > 10**12


def test_params_json_without_a_length_refuses_none(both_configs):
    params = json.loads((both_configs / "params.json").read_text())
    del params["max_position_embeddings"]
    (both_configs / "params.json").write_text(json.dumps(params))
    planned = plan(roomy_node(), both_configs, "--max-model-len", 65536)
    assert (planned.refused, planned.codes("warning")[:1]) == (False, ["context.beyond-model"])
    assert planned.memory.weights == pytest.approx(vllms("mistral_params")["weights"])


def test_params_json_of_a_new_kind_is_only_estimated(tmp_path):
    folder = write_family(tmp_path, "mistral_params", model_type="mistral_large_9")
    assert "mistral_large_9" in plan(roomy_node(), folder).said("model.estimated")
