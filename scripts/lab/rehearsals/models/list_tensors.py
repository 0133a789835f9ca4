"""List the tensors that transformers would save for models. This runs in vLLM's interpreter.

    python -P list_tensors.py FOLDER...

Each folder holds a config.json, and gets a tensors.json that maps names to shapes.
"""

import json
import sys
from pathlib import Path

import torch
import transformers
from transformers.core_model_loading import revert_weight_conversion
from transformers.initialization import no_init_weights


def saved_shapes(folder: Path) -> dict[str, list[int]]:
    config = transformers.AutoConfig.from_pretrained(folder)
    with torch.device("meta"), no_init_weights():
        model = getattr(transformers, config.architectures[0])(config)
    tied = model.get_expanded_tied_weights_keys(all_submodels=True)
    saved = {name: tensor for name, tensor in model.state_dict().items() if name not in tied}
    published = revert_weight_conversion(model, saved)
    return {name: list(tensor.shape) for name, tensor in published.items()}


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        (folder / "tensors.json").write_text(json.dumps(saved_shapes(folder)))
