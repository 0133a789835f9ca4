"""Test the memory for pictures and sound against what vLLM 0.32 was seen to hold."""

import pytest

from entrypoint.model.hf.config import Config
from entrypoint.model.hf.encoders import towers_of
from entrypoint.util.units import MIB
from support.cpu_peaks import MEASURED_WITH, SIGLIP, TILING, on_avx2
from support.families import write_family
from support.option_names import BATCH, DYNAMO, MEDIA_CACHE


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
    flags = (*MEASURED_WITH.split(), BATCH, 512, MEDIA_CACHE, 0)
    planned = on_avx2("8Gi", vision, *flags, **{DYNAMO: 1})
    assert 1 < planned.memory.total / (4033 * MIB) < 1.15


def test_smaller_pictures_and_none_take_less(vision):
    def encoder(*flags):
        return on_avx2("32Gi", vision, BATCH, 256, *flags).memory.overheads["encoder"]

    smaller = encoder("--mm-processor-kwargs", '{"size": {"longest_edge": 1024}}')
    assert smaller == encoder() * 5 // 17
    assert encoder("--language-model-only") == 0


def test_a_speech_model_has_an_encoder_and_no_cache_of_clips(tmp_path):
    planned = on_avx2("16Gi", folder := write_family(tmp_path, "whisper"))
    assert planned.memory.overheads["encoder"] > 1500 * 5120 * 2 * 4
    assert (planned.value(BATCH), planned.value(MEDIA_CACHE)) == (None, None)
    (folder / "chat_template.jinja").unlink()
    assert on_avx2("16Gi", folder).codes("warning") == []
