import json
import os
import shutil
import struct

import pytest
import safetensors

from entrypoint.core.finding import Refusal
from entrypoint.engines.vllm.model.auxiliary_files import Loading
from entrypoint.engines.vllm.model.checkpoint import read_checkpoint
from entrypoint.model.files import Folder
from entrypoint.model.hf.safetensors_header import read_tensors
from lab.models import CHAT, EMBEDDER, RERANKER, checkpoint
from lab.sparse_checkpoint import make_many_shards
from support.files import LFS_POINTER, edit_config
from support.models import model, write
from support.planning import gpu, gpu_node, plan

NODE = gpu_node(
    gpu("80Gi"), version="0.32.0", architectures=["LlamaForCausalLM"], configs=["chatglm"]
)
SHARD, INDEX = "model-00002-of-00003.safetensors", "model.safetensors.index.json"


def read(folder):
    return read_checkpoint(Folder(str(folder)), Loading())[0]


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path)


@pytest.mark.parametrize(
    ("hub_id", "task", "context"),
    [(CHAT, "generate", 8192), (EMBEDDER, "embed", 256), (RERANKER, "rerank", 512)],
)
def test_real_models(hub_id, task, context):
    assert read(checkpoint(hub_id)).task == task
    assert plan(NODE, checkpoint(hub_id)).memory.context == context


def test_a_nested_config_leans_on_its_classs_defaults():
    layers = read(model("gemma-4b")).layers
    assert [layer.window for layer in layers[:6]] == [1024] * 5 + [None]
    assert (len(layers), layers[0].kv_heads, layers[0].key_dim) == (34, 4, 256)


def test_latent_and_recurrent_layers():
    latent = read(model("deepseek")).layers[0]
    assert (latent.kv_heads, latent.key_dim + latent.value_dim) == (1, 512 + 64)
    assert [layer.recurrent for layer in read(model("hybrid-9b")).layers[:4]] == [True] * 3 + [
        False
    ]


@pytest.mark.parametrize(
    ("rope", "version", "length"),
    [
        ({"rope_type": "linear", "factor": 2}, "0.32.0", 16384),
        ({"rope_type": "llama3", "factor": 8}, "0.32.0", 8192),
        ({"type": "yarn", "factor": 4, "original_max_position_embeddings": 8192}, "0.27.1", 32768),
        ({"type": "yarn", "factor": 4, "original_max_position_embeddings": 8192}, "0.32.0", 8192),
        ({"type": "longrope", "original_max_position_embeddings": 4096}, "0.32.0", 4096),
    ],
)
def test_the_length_that_vllm_derives(folder, rope, version, length):
    edit_config(folder, rope_scaling=rope)
    assert plan(gpu_node(gpu(), version=version), folder).memory.context == length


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
    assert name in plan(NODE, folder).refusal(code)


def test_numbering_shows_an_absent_shard_without_an_index(folder):
    (folder / INDEX).unlink()
    (folder / SHARD).unlink()
    assert SHARD in plan(NODE, folder).refusal("model.shard-missing")


def test_a_stray_pointer_matters_only_without_an_index(folder):
    (folder / "other.safetensors").write_text(LFS_POINTER)
    (folder / "pytorch_model.bin").write_text(LFS_POINTER)
    assert not plan(NODE, folder).refused
    (folder / INDEX).unlink()
    assert "other.safetensors" in plan(NODE, folder).refusal("model.lfs-pointer")


def test_pickled_weights_are_sized_by_their_file(folder):
    for file in folder.glob("model*"):
        file.unlink()
    assert plan(NODE, folder).refusal("model.no-weights")
    assert not plan(NODE, folder, "--load-format", "dummy").refused
    (folder / "pytorch_model.bin").write_bytes(b"\x80\x02" * 5000)
    assert plan(NODE, folder).memory.weights == pytest.approx(10_000, abs=10)


def test_two_sets_of_weights_count_once(folder):
    once = plan(NODE, folder).memory.weights
    shutil.copy(folder / SHARD, folder / "consolidated.safetensors")
    assert plan(NODE, folder).memory.weights <= once
    streamed = plan(NODE, folder, "--load-format", "runai_streamer")
    assert streamed.codes("warning") == ["model.duplicate-weights"]


def test_remote_code_is_refused_only_where_it_will_be_loaded(folder):
    edit_config(folder, auto_map={"AutoModelForCausalLM": "modeling_x.X"})
    assert "model.remote-code" not in plan(NODE, folder, "--trust-remote-code").codes()
    edit_config(folder, model_type="x", auto_map={"AutoConfig": "configuration_x.X"})
    assert "configuration_x.py" in plan(NODE, folder, "--trust-remote-code").refusal(
        "model.remote-code"
    )


def test_no_chat_template_warns_and_none_is_invented(folder):
    (folder / "tokenizer_config.json").write_text(json.dumps({}))
    planned = plan(NODE, folder)
    assert (planned.codes("warning"), planned.argv[3:]) == (["model.no-chat-template"], ())


def test_a_terabyte_in_200_shards_is_within_the_limits(tmp_path):
    assert read(make_many_shards(tmp_path, 200)).weights > 10**12


BYTES = {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}


@pytest.mark.parametrize(
    ("header", "data_bytes"),
    [
        ({"a": BYTES}, 4),
        ({"b": BYTES | {"data_offsets": [4, 8]}, "a": BYTES, "__metadata__": {"x": "y"}}, 8),
        ({"a": BYTES | {"dtype": "F64", "shape": [], "data_offsets": [0, 8]}}, 8),
        ({"a": BYTES}, 5),
        ({"a": BYTES, "b": BYTES}, 4),
        ({"a": BYTES | {"data_offsets": [1, 5]}}, 5),
        ({"a": BYTES | {"shape": [5]}}, 4),
        ({"a": BYTES | {"shape": [-2, -2]}}, 4),
        ({"a": BYTES | {"shape": [4.0]}}, 4),
        ({"a": BYTES | {"shape": None}}, 4),
        ({"a": BYTES, "__metadata__": {"x": 1}}, 4),
    ],
)
def test_a_header_is_sound_exactly_where_the_library_says_so(header, data_bytes, tmp_path):
    path, raw = tmp_path / "m.safetensors", json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(raw)) + raw + bytes(data_bytes))

    def passes(read, failure):
        try:
            read()
        except failure:
            return False
        return True

    with path.open("rb") as file:
        size = path.stat().st_size
        ours = passes(lambda: read_tensors(file, size, str(path), is_local=True), Refusal)
    assert ours == passes(lambda: safetensors.safe_open(path, "numpy"), safetensors.SafetensorError)
