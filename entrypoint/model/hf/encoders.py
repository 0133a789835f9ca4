"""The vision and audio encoders of a model, and the largest input that each is given."""

from collections.abc import Iterator, Mapping
from typing import Any

from entrypoint.model.facts import Tower
from entrypoint.model.hf.config import Config
from entrypoint.util.units import ceil_div

USUAL_PATCH = 14
UNSTATED_PATCHES = 4096  # as many as Gemma 3's 896 pixels square have
LEAST_AREA = 2**16  # Qwen's and GLM's `longest_edge` is a count of pixels, and is above this
TILE_COUNTS = ("max_dynamic_patch", "max_patches", "max_tiles", "max_num_tiles", "max_crops")
# The largest picture of these families' published processors, for a model whose own is not at hand.
PUBLISHED = {
    "qwen": {"max_soft_tokens": 16384, "merge_size": 2},
    "gemma4": {"max_soft_tokens": 280, "pooling_kernel_size": 3},
}
# Whisper's encoder, which others borrow: 30 s at 16 kHz become 1,500 positions.
AUDIO_POSITIONS, AUDIO_SAMPLES = 1500, 480_000


def towers_of(config: Config, processor: Mapping[str, Any]) -> Iterator[Tower]:
    """`processor` holds the image processor's settings."""
    whole = config.section("thinker_config") if "thinker_config" in config.top else config
    vision, audio = (
        Config(_object(whole.top.get(key))) for key in ("vision_config", "audio_config")
    )
    if vision.top:
        scalars = {key: value for key, value in config.top.items() if not isinstance(value, dict)}
        usual = next(
            (PUBLISHED[name] for name in PUBLISHED if config.outer_type.startswith(name)), {}
        )
        yield _vision(vision, Config({**usual, **scalars, **vision.top, **processor}))
    if audio.top:
        yield _audio(audio)
    elif config.number("num_mel_bins"):
        yield _audio(config)


def _object(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _widths(tower: Config) -> tuple[int, int]:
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
    area = settings.number("max_pixels", default=longest if longest > LEAST_AREA else 0)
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
    """A picture that is cut up is also shown whole."""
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
    edges = ("scale_factor", "spatial_merge_size", "pooling_kernel_size", "downsample_factor")
    if edge := settings.number(*edges, "merge_size", "merge_kernel_size"):
        return edge**2
    for key in ("downsample_ratio", "pixel_shuffle_ratio"):
        if isinstance(ratio := settings.text.get(key), float) and 0.01 < ratio < 1:
            return round(ratio**-2)
    return max(1, tile // settings.number("mm_tokens_per_image", default=max(1, tile)))
