"""Write LoRA adapters with zero weights, in PEFT's format."""

import json

from lab.sparse_checkpoint import write_shard


def write_adapter(folder, rank, layers=30, hidden=576, **settings):
    """Write an adapter for each layer's query projection, and return its folder."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": 8, "target_modules": ["q_proj"]}
    (folder / "adapter_config.json").write_text(json.dumps(config | settings))
    shapes = {"A": (rank, hidden), "B": (hidden, rank)}
    tensors = [
        (f"base_model.model.model.layers.{n}.self_attn.q_proj.lora_{factor}.weight", "F32", *shape)
        for n in range(layers)
        for factor, shape in shapes.items()
    ]
    write_shard(folder / "adapter_model.safetensors", tensors)
    return folder
