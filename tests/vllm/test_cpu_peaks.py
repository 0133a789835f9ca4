"""On CPU: pictures, sound and prompt logprobs, against what vLLM 0.32 was seen to hold."""

import itertools
import json

import pytest

from entrypoint.model.hf.config import Config
from entrypoint.model.hf.encoders import towers_of
from entrypoint.util.units import GIB, MIB
from lab.sparse_checkpoint import make_checkpoint
from support.families import write_family
from support.models import SMOL, model
from support.planning import AVX2, plan, vllm_pod

BATCH, CACHE, DYNAMO = "--max-num-batched-tokens", "--mm-processor-cache-gb", "TORCHDYNAMO_DISABLE"
SIGLIP = {"hidden_size": 768, "intermediate_size": 3072, "image_size": 512, "patch_size": 16}
SMOL_VLM = {
    "architectures": ["Idefics3ForConditionalGeneration"],
    "model_type": "idefics3",
    "scale_factor": 4,
    "torch_dtype": "bfloat16",
    "text_config": SMOL | {"vocab_size": 49280},
    "vision_config": SIGLIP,
}
TILING = {"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}}
MEASURED_WITH = (
    "--dtype float32 --max-num-seqs 32 --kv-cache-memory-bytes 0 --num-gpu-blocks-override 65"
)


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vision")
    make_checkpoint(SMOL_VLM, folder, 513_000_000)
    (folder / "preprocessor_config.json").write_text(json.dumps(TILING))
    return folder


def on_avx2(memory, *args, pod=None, **env):
    return plan(vllm_pod(memory, flags=AVX2) | (pod or {}), *args, LD_PRELOAD="tcmalloc.so", **env)


@pytest.mark.parametrize(
    ("vision_config", "top", "processor", "patches", "tokens"),
    [
        (SIGLIP, {"scale_factor": 4}, TILING, 17 * 1024, 17 * 64),
        (SIGLIP, {"scale_factor": 4}, TILING | {"do_image_splitting": False}, 1024, 64),
        ({"patch_size": 14}, {}, {"max_pixels": 12845056, "merge_size": 2}, 65536, 16384),
        ({"patch_size": 16}, {}, {"size": {"longest_edge": 2**24}, "merge_size": 2}, 65536, 16384),
        ({"image_size": 896, "patch_size": 14}, {"mm_tokens_per_image": 256}, {}, 4096, 256),
        ({"image_size": 336}, {"image_grid_pinpoints": [[672, 672], [336, 672]]}, {}, 2880, 2880),
        ({"image_size": 448}, {"max_dynamic_patch": 12, "downsample_ratio": 0.5}, {}, 13312, 3328),
        ({"patch_size": "x"}, {"image_grid_pinpoints": [[1], None]}, {"size": 3}, 4096, 4096),
    ],
    ids=["tiles", "whole", "qwen2-vl", "qwen3-vl", "gemma3", "llava-next", "internvl", "nonsense"],
)
def test_the_largest_picture_follows_the_processor(vision_config, top, processor, patches, tokens):
    (tower,) = towers_of(Config(top | {"vision_config": vision_config}), processor)
    assert (tower.positions, tower.tokens) == (patches, tokens)


def test_the_plan_covers_the_measured_peak_of_the_largest_picture(vision):
    flags = (*MEASURED_WITH.split(), BATCH, 512, CACHE, 0)
    planned = on_avx2("8Gi", vision, *flags, **{DYNAMO: 1})
    assert 1 < planned.memory.total / (4033 * MIB) < 1.15


def test_the_plan_covers_the_measured_peak_of_prompt_logprobs():
    held = on_avx2("8Gi", model(), *MEASURED_WITH.split()).memory
    assert held.overheads["logprobs"] == pytest.approx((756 + 570) * MIB, rel=0.05)


@pytest.mark.parametrize(
    ("memory", "dtype"), [("3Gi", None), ("3.5Gi", None), ("4Gi", None), ("5Gi", "float32")]
)
def test_float32_waits_for_room_to_encode_a_picture(vision, memory, dtype):
    planned = on_avx2(memory, vision)
    assert (planned.value("--dtype"), planned.memory.context) == (dtype, 8192)
    assert planned.codes("warning", "error") == []


def test_the_memory_that_float32_asks_for_is_enough(vision):
    asked = on_avx2("3Gi", vision).said("dtype.cpu-float32").split("memory: ")[1].split("}")[0]
    assert on_avx2(asked, vision).value("--dtype") == "float32"


@pytest.mark.parametrize("name", ["vision", "text"])
def test_more_memory_costs_nothing_and_every_plan_fits(vision, name):
    folder, least = (vision, 3072) if name == "vision" else (model(), 1792)
    plans = [on_avx2(f"{mib}Mi", folder) for mib in range(least, 7000, 256)]
    assert all(planned.memory.total < planned.memory.limit for planned in plans)
    for less, more in itertools.pairwise(plans):
        assert less.memory.context <= more.memory.context
        assert more.value("--dtype") or not less.value("--dtype")


@pytest.mark.parametrize("memory", ["2.5Gi", "3.5Gi", "5.5Gi", "6Gi"])
def test_a_plan_of_a_plan_changes_nothing(vision, memory):
    first = on_avx2(memory, vision)
    second = on_avx2(memory, *first.argv, **first.env_set)
    assert (second.argv, second.env_set) == (first.argv, {})


def test_defaults_that_fit_stay(vision):
    planned = on_avx2("32Gi", vision)
    assert (planned.value(BATCH), planned.value(CACHE)) == (None, None)
    assert DYNAMO not in planned.env_set


@pytest.mark.parametrize("memory", ["32Gi", "64Gi"])
def test_a_very_long_context_costs_neither_the_batch_nor_the_sequences(memory):
    planned = plan(vllm_pod(memory, cpus=32), model("llama-8b"))
    assert (planned.value(BATCH), planned.value("--max-num-seqs")) == (None, None)
    assert planned.memory.context > 65536


def test_logprobs_do_not_shorten_the_batch_beside_the_users_own_cache():
    planned = on_avx2("2.5Gi", model(), "--kv-cache-memory-bytes", "300M", "--dtype", "bfloat16")
    assert (planned.value(BATCH), DYNAMO in planned.env_set) == (None, False)
    assert "memory.logprobs" in planned.codes("info")


def test_the_users_sizes_stay_and_are_counted(vision):
    planned = on_avx2("6Gi", vision, BATCH, 4096, CACHE, 2, **{DYNAMO: 0})
    assert (planned.value(BATCH), planned.value(CACHE)) == ("4096", "2")
    assert DYNAMO not in planned.env_set
    assert planned.memory.overheads["media cache"] == 4 * GIB
    assert "memory.tight" in planned.codes("warning")


def test_a_tight_pod_keeps_a_context_that_holds_a_picture(vision):
    assert on_avx2("2.5Gi", vision).memory.context > 1139  # the tokens of a square one


def test_smaller_pictures_and_none_take_less(vision):
    def encoder(*flags):
        return on_avx2("32Gi", vision, BATCH, 256, *flags).memory.overheads["encoder"]

    smaller = encoder("--mm-processor-kwargs", '{"size": {"longest_edge": 1024}}')
    assert smaller == encoder() * 5 // 17
    assert encoder("--language-model-only") == 0


@pytest.mark.parametrize(
    ("version", "words"),
    [("0.9.1", ("--disable-mm-preprocessor-cache",)), ("0.10.1", (CACHE, "0")), ("0.7.3", ())],
)
def test_each_version_gets_its_own_cap_on_the_media_cache(vision, version, words):
    planned = plan(vllm_pod("6Gi", version=version), vision)
    changes = [c.words for f in planned.findings if f.code == "media.cache" for c in f.changes]
    assert changes == ([words] if words else [])


@pytest.mark.parametrize(
    "flags",
    [
        "--no-enable-chunked-prefill",
        "--runner pooling",
        "--max-num-seqs 2000",
        '--speculative-config {"method":"ngram"}',
    ],
)
def test_the_batch_stays_where_vllm_might_reject_a_shorter_one(flags):
    assert on_avx2("2Gi", model()).value(BATCH) == "256"
    assert on_avx2("2Gi", model(), *flags.split()).value(BATCH) is None


@pytest.mark.parametrize(("name", "memory"), [("gemma-4b", "12Gi"), ("deepseek", "34Gi")])
def test_the_batch_stays_for_models_that_need_it(name, memory):
    assert on_avx2(memory, model(name)).value(BATCH) is None


def test_logprobs_give_way_to_a_useful_context():
    planned = on_avx2("1850Mi", model())
    assert (planned.memory.context, planned.codes("warning")) == (8192, [])
    assert "prompt_logprobs" in planned.said("memory.logprobs")


def test_without_a_compiler_nothing_is_compiled():
    planned = on_avx2("32Gi", model(), pod={"compilers": {"cxx": False}})
    assert planned.env_set[DYNAMO] == "1"


def test_a_speech_model_has_an_encoder_and_no_cache_of_clips(tmp_path):
    planned = on_avx2("16Gi", folder := write_family(tmp_path, "whisper"))
    assert planned.memory.overheads["encoder"] > 1500 * 5120 * 2 * 4
    assert (planned.value(BATCH), planned.value(CACHE)) == (None, None)
    (folder / "chat_template.jinja").unlink()
    assert on_avx2("16Gi", folder).codes("warning") == []
