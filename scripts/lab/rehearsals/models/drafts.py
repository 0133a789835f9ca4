"""Derive the tensors that predict further tokens: MTP layers, and EAGLE's separate drafts.

transformers builds none of them. Each is one decoder layer of its target, with a few tensors of its
own. A language model recalled their names from the published checkpoints.
"""

from lab.rehearsals.models.checkpoint import Checkpoint, Stored, Tensors

EAGLE3_VOCABULARY = 32000  # The published EAGLE-3 drafts predict only this many common tokens.


def _text_config(model: Checkpoint) -> dict:
    return model.config.get("text_config", model.config)


def _last_layer(model: Checkpoint) -> Tensors:
    """Return the last decoder layer's tensors, named from within the layer."""
    mark = f".layers.{_text_config(model)['num_hidden_layers'] - 1}."
    return {name.partition(mark)[2]: t for name, t in model.tensors.items() if mark in name}


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def _weights(**shapes: tuple[int, ...]) -> Tensors:
    return {f"{name}.weight": Stored("BF16", shape) for name, shape in shapes.items()}


def with_qwen_mtp(model: Checkpoint) -> Checkpoint:
    width = _text_config(model)["hidden_size"]
    own = _weights(
        fc=(width, 2 * width),
        norm=(width,),
        pre_fc_norm_embedding=(width,),
        pre_fc_norm_hidden=(width,),
    )
    return model.with_tensors(_under("mtp", own | _under("layers.0", _last_layer(model))))


def with_deepseek_mtp(model: Checkpoint) -> Checkpoint:
    width, table = model.config["hidden_size"], model.tensors["lm_head.weight"].shape
    own = _weights(embed_tokens=table, enorm=(width,), hnorm=(width,), eh_proj=(width, 2 * width))
    head = _under("shared_head", _weights(norm=(width,), head=table))
    after_last = f"model.layers.{model.config['num_hidden_layers']}"
    return model.with_tensors(_under(after_last, _last_layer(model) | own | head))


def eagle_draft(target: Checkpoint) -> Checkpoint:
    width, table = target.config["hidden_size"], target.tensors["lm_head.weight"].shape
    tensors = _weights(embed_tokens=table, fc=(width, 2 * width))
    tensors |= _under("layers.0", _last_layer(target))
    draft = Checkpoint(target.config, tensors).with_config(num_hidden_layers=1)
    return draft.without_tensors("input_layernorm")


def eagle3_draft(target: Checkpoint) -> Checkpoint:
    width = target.config["hidden_size"]
    layer = _last_layer(target) | _weights(hidden_norm=(width,))
    # The attention reads a token's embedding and its hidden state side by side.
    for projection in ("q_proj", "k_proj", "v_proj"):
        rows, _ = layer[f"self_attn.{projection}.weight"].shape
        layer[f"self_attn.{projection}.weight"] = Stored("BF16", (rows, 2 * width))
    own = _weights(fc=(width, 3 * width), norm=(width,), lm_head=(EAGLE3_VOCABULARY, width))
    token_maps = {
        "d2t": Stored("I64", (EAGLE3_VOCABULARY,)),
        "t2d": Stored("BOOL", (target.config["vocab_size"],)),
    }
    draft = Checkpoint(target.config, _under("midlayer", layer) | own | token_maps)
    return draft.with_config(num_hidden_layers=1, draft_vocab_size=EAGLE3_VOCABULARY)
