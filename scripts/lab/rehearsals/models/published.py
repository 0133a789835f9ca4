"""Give each architecture the tensors of its published, unquantised checkpoint.

transformers lists the tensors, so that the names owe nothing to vLLM's loader. Where a published
checkpoint differs from what transformers saves, the difference is put back here.
"""

import json
import re
import subprocess
from pathlib import Path

from lab.rehearsals.models.architectures import architectures
from lab.rehearsals.models.checkpoint import Checkpoint, Stored, Tensors, write_files
from lab.rehearsals.models.drafts import with_deepseek_mtp, with_qwen_mtp
from lab.rehearsals.models.tokenizer import vocabulary
from lab.sparse_checkpoint import STORED_AS
from lab.vllm import cuda_env, cuda_prefix

ALWAYS_FLOAT32 = "e_score_correction_bias"  # DeepSeek and Nemotron keep this bias of the router so.


def _with_vision_model_prefix(model: Checkpoint) -> Checkpoint:
    """Put back the level that transformers 5 removed from CLIP and SigLIP."""
    return model.renamed(r"^vision_tower\.", "vision_tower.vision_model.")


AS_PUBLISHED = {
    "gemma3": _with_vision_model_prefix,
    "llava": _with_vision_model_prefix,
    "deepseek_v3": with_deepseek_mtp,
    "qwen3_next": with_qwen_mtp,
    "qwen3_5": with_qwen_mtp,
    "qwen3_5_moe": with_qwen_mtp,
}


def with_fused_experts(model: Checkpoint) -> Checkpoint:
    """Store each layer's experts in two tensors, as Qwen3.5's unquantised checkpoints do."""
    count = model.config["text_config"]["num_experts"]
    fused: Tensors = {}
    for name, (dtype, shape) in model.tensors.items():
        if experts := re.fullmatch(r"(.*\.experts)\.0\.down_proj\.weight", name):
            width, inner = shape
            fused[f"{experts[1]}.gate_up_proj"] = Stored(dtype, (count, 2 * inner, width))
            fused[f"{experts[1]}.down_proj"] = Stored(dtype, (count, width, inner))
    return model.without_tensors(r"\.experts\.\d").with_tensors(fused)


def _listed_tensors(folder: Path, dtype: str) -> Tensors:
    shapes = json.loads((folder / "tensors.json").read_text())
    return {
        name: Stored("F32" if name.endswith(ALWAYS_FLOAT32) else dtype, tuple(shape))
        for name, shape in shapes.items()
    }


def published_checkpoints(scratch: Path) -> dict[str, Checkpoint]:
    """Return the checkpoints by name. They link to files in `scratch` once they are written."""
    models = architectures()
    for name, model in models.items():
        write_files({"config.json": model.config}, scratch / name)
    lister = [cuda_prefix() / "bin/python", "-P", Path(__file__).with_name("list_tensors.py")]
    subprocess.run([*lister, *(scratch / name for name in models)], env=cuda_env(), check=True)

    words = {family: vocabulary(family) for family in {model.family for model in models.values()}}
    for family, (files, _) in words.items():
        write_files(files, scratch / family)

    checkpoints = {}
    for name, model in models.items():
        files, ids = words[model.family]
        dtype = model.config.get("torch_dtype") or model.config.get("dtype") or "bfloat16"
        saved = Checkpoint(
            model.config | ids,
            _listed_tensors(scratch / name, STORED_AS[dtype]),
            {file: scratch / model.family / file for file in files},
        )
        restore = AS_PUBLISHED.get(model.config["model_type"])
        checkpoints[name] = restore(saved) if restore else saved
    return checkpoints
