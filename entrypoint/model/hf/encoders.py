"""Describe a model's vision and audio encoders, each at the largest input that it is given."""

from collections.abc import Iterator, Mapping
from typing import Any

from entrypoint.model.facts import Tower
from entrypoint.model.hf.config import Config
from entrypoint.util.units import ceil_div

USUAL_PATCH = 14
UNSTATED_PATCHES = 4096  # Gemma 3's image of 896 by 896 pixels has this many patches.
MIN_AREA = 2**16  # A `longest_edge` above this is an area in pixels, as it is for Qwen and GLM.
TILE_COUNTS = ("max_dynamic_patch", "max_patches", "max_tiles", "max_num_tiles", "max_crops")
# These families' published processors allow images of this size. The values are used if the model's
# own processor settings are not available.
PUBLISHED_PROCESSORS = {
    "qwen": {"max_soft_tokens": 16384, "merge_size": 2},
    "gemma4": {"max_soft_tokens": 280, "pooling_kernel_size": 3},
}
# In Whisper's encoder, which other models borrow, 30 s of audio at 16 kHz become 1,500 positions.
AUDIO_POSITIONS, AUDIO_SAMPLES = 1500, 480_000


def towers_of(config: Config, processor: Mapping[str, Any]) -> Iterator[Tower]:
    """Yield the model's encoders. `processor` holds the image processor's settings."""
    whole = config.section("thinker_config") if "thinker_config" in config.top else config
    vision, audio = (
        Config(_object(whole.top.get(key))) for key in ("vision_config", "audio_config")
    )
    if vision.top:
        scalars = {key: value for key, value in config.top.items() if not isinstance(value, dict)}
        usual = next(
            (
                PUBLISHED_PROCESSORS[name]
                for name in PUBLISHED_PROCESSORS
                if config.outer_type.startswith(name)
            ),
            {},
        )
        yield _vision(vision, Config({**usual, **scalars, **vision.top, **processor}))
    if audio.top:
        yield _audio(audio)
    elif config.number("num_mel_bins"):
        yield _audio(config)


def _object(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _widths(tower: Config) -> tuple[int, int]:
    """Return an encoder's hidden size and feed-forward width."""
    hidden = tower.number("embed_dim", "vt_hidden_size", "hidden_size", "d_model", default=1024)
    names = ("vt_intermediate_size", "encoder_ffn_dim", "intermediate_size")
    return hidden, tower.number(*names, default=4 * hidden)


def _audio(tower: Config) -> Tower:
    positions = tower.number("max_source_positions", default=AUDIO_POSITIONS)
    return Tower(*_widths(tower), positions, tokens=positions, inputs=AUDIO_SAMPLES)


def _vision(tower: Config, settings: Config) -> Tower:
    patch, side = tower.number("patch_size", default=USUAL_PATCH), tower.number("image_size")
    tile = (side // patch) ** 2
    merged = _patches_in_a_token(settings, tile)
    longest = settings.section("size").number("longest_edge")
    area = settings.number("max_pixels", default=longest if longest > MIN_AREA else 0)
    if area:
        patches = area // patch**2
    elif tokens := settings.number("max_soft_tokens"):
        patches = tokens * merged
    elif tile:
        patches = tile * _tiles(settings, side, longest)
    else:
        patches = settings.number("in_token_limit", default=UNSTATED_PATCHES)
    patches = max(1, patches)
    return Tower(*_widths(tower), patches, ceil_div(patches, merged), inputs=patches * patch**2)


def _tiles(settings: Config, side: int, longest: int) -> int:
    """Return the most tiles that one image becomes. A tiled image is also encoded once whole."""
    if settings.text.get("do_image_splitting") is False:
        return 1
    if settings.section("max_image_size").number("longest_edge") and longest > side:
        return ceil_div(longest, side) ** 2 + 1
    grids = [
        grid[0] * grid[1] // side**2
        for grid in settings.items("image_grid_pinpoints")
        if isinstance(grid, list) and [type(edge) for edge in grid] == [int, int]
    ]
    return max([settings.number(*TILE_COUNTS), *grids]) + 1


def _patches_in_a_token(settings: Config, tile: int) -> int:
    """Return how many image patches are merged into one prompt token."""
    edges = ("scale_factor", "spatial_merge_size", "pooling_kernel_size", "downsample_factor")
    if edge := settings.number(*edges, "merge_size", "merge_kernel_size"):
        return edge**2
    for key in ("downsample_ratio", "pixel_shuffle_ratio"):
        if isinstance(ratio := settings.text.get(key), float) and 0.01 < ratio < 1:
            return round(ratio**-2)
    return max(1, tile // settings.number("mm_tokens_per_image", default=max(1, tile)))
