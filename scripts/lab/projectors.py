"""Make sparse projectors, with published encoders and Gemma 3's last layer, and a test image."""

import base64
import struct
from collections.abc import Iterator
from pathlib import Path

from lab.sparse_gguf import Tensor, write_sparse

# Each tuple is image size, patch size, width, feed-forward width, heads, layers and pixel shuffle.
ENCODERS = {
    "smolvlm": (512, 16, 768, 3072, 12, 12, 4),
    "siglip-896": (896, 14, 1152, 4304, 16, 2, 4),  # Gemma 3's encoder, cut from 27 layers to 2
}
TEXT_WIDTH = 512  # the embedding width of the small models in layer_kinds


def make_projector(name: str, out: Path) -> None:
    image, patch, width, feed_forward, heads, layers, shuffle = ENCODERS[name]
    vision = {
        "image_size": image,
        "patch_size": patch,
        "embedding_length": width,
        "feed_forward_length": feed_forward,
        "block_count": layers,
        "projection_dim": TEXT_WIDTH,
        "attention.head_count": heads,
        "attention.layer_norm_epsilon": 1e-6,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
        "projector.scale_factor": shuffle,
    }
    keys = {
        "general.architecture": "clip",
        "general.type": "mmproj",
        "clip.has_vision_encoder": True,
        "clip.projector_type": "gemma3",
        "clip.use_gelu": True,
        **{f"clip.vision.{key}": value for key, value in vision.items()},
    }
    matrices = dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_out"), (width, width))
    matrices |= {"ffn_up": (width, feed_forward), "ffn_down": (feed_forward, width)}

    def tensors() -> Iterator[Tensor]:
        yield "mm.input_projection.weight", (TEXT_WIDTH, width), "F16"
        yield "mm.soft_emb_norm.weight", (width,), "F32"
        yield "v.patch_embd.weight", (patch, patch, 3, width), "F16"
        yield "v.position_embd.weight", (width, (image // patch) ** 2), "F32"
        for layer in range(layers):
            for part, dimensions in matrices.items():
                yield f"v.blk.{layer}.{part}.weight", dimensions, "F16"
            for norm in ("ln1.weight", "ln1.bias", "ln2.weight", "ln2.bias"):
                yield f"v.blk.{layer}.{norm}", (width,), "F32"

    write_sparse(out, keys, list(tensors()))


def black_image(side: int = 256) -> str:
    """Return a square black bitmap as a data URL."""
    pixels = bytes(3 * side * side)
    header = struct.pack("<2sIIIIiiHH24x", b"BM", 54 + len(pixels), 0, 54, 40, side, side, 1, 24)
    return f"data:image/bmp;base64,{base64.b64encode(header + pixels).decode()}"
