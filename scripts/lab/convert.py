"""Convert the lab's Llama and BERT checkpoints to F16 GGUF. This is not a general converter."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from numpy.typing import NDArray

Weights = NDArray[Any]
# Give BERT's pooler and classifier the names that RoBERTa, and so GGUF, uses for those two layers.
CLASSIFIER_HEAD = {"classifier.": "classifier.out_proj.", "pooler.dense.": "classifier.dense."}


def convert(folder: Path, out: Path) -> None:
    config = _json(folder / "config.json")
    is_llama = config["model_type"] == "llama"
    writer = gguf.GGUFWriter(out, config["model_type"])
    writer.add_name(folder.name)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    (_describe_llama if is_llama else _describe_bert)(writer, folder, config)

    architecture = gguf.MODEL_ARCH.LLAMA if is_llama else gguf.MODEL_ARCH.BERT
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    is_classifier = "Classification" in config["architectures"][0]
    for source, weights in _tensors(folder / "model.safetensors"):
        if source.startswith("pooler.") and not is_classifier:
            continue
        for plain, two_layer in CLASSIFIER_HEAD.items():
            source = source.replace(plain, two_layer)
        name = names.get_name(source, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ValueError(f"{folder}: no GGUF name for the tensor {source}")
        if is_llama and name.endswith(("attn_q.weight", "attn_k.weight")):
            weights = _interleave_rope(
                weights, config["hidden_size"] // config["num_attention_heads"]
            )
        # llama.cpp adds the position and token-type tables to activations, so they stay F32.
        is_matrix = weights.ndim == 2 and not name.startswith(("position_embd", "token_types"))
        writer.add_tensor(name, weights.astype(np.float16 if is_matrix else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _vocabulary(tokenizer: dict[str, Any]) -> tuple[list[str], list[gguf.TokenType]]:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {added["content"] for added in tokenizer["added_tokens"]}
    return tokens, [
        gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens
    ]


def _describe_llama(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokens, kinds = _vocabulary(_json(folder / "tokenizer.json"))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def _describe_bert(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    if (folder / "1_Pooling").is_dir():
        writer.add_pooling_type(gguf.PoolingType.MEAN)
    tokens, kinds = _vocabulary(_json(folder / "tokenizer.json"))
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_token_list([_word_piece(token) for token in tokens])
    writer.add_token_types(kinds)
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_eos_token_id(tokens.index("[SEP]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    writer.add_pad_token_id(tokens.index("[PAD]"))


def _word_piece(token: str) -> str:
    """Convert a WordPiece token. BERT marks a word's later pieces, and llama.cpp its first."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token[2:] if token.startswith("##") else f"\u2581{token}"


def _tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    for name, tensor in sorted(safetensors.deserialize(path.read_bytes())):
        if tensor["dtype"] == "BF16":  # NumPy lacks bfloat16, the upper half of a float32.
            values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(
                np.float32
            )
        elif tensor["dtype"] == "F32":
            values = np.frombuffer(tensor["data"], np.float32)
        else:
            continue  # This is position_ids, which is not a weight.
        yield name.removeprefix("bert."), values.reshape(tensor["shape"])


def _interleave_rope(weights: Weights, head_dim: int) -> Weights:
    """Reorder the rows of each head from half-split to interleaved RoPE order."""
    halves = weights.reshape(-1, 2, head_dim // 2, weights.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weights.shape)
