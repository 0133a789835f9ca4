"""List the published models that the corpus is made from, each with its config.json.

Most configs come from the lab's tables of shapes, which keep only the keys that bear on memory.
A language model recalled the keys that are added here, and the configs that are written out.
"""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Config = dict[str, Any]

DATA = Path(__file__).parents[2] / "data"
SHAPE_TABLES = (DATA / "working_shapes.jsonl", DATA / "model_shapes.jsonl")


@dataclass(frozen=True)
class Architecture:
    config: Config
    family: str  # This is a key of TEXT_FAMILIES, MEDIA_FAMILIES or BORROWED.


@functools.cache
def _recorded_configs() -> dict[str, Config]:
    lines = [line for table in SHAPE_TABLES for line in table.read_text().splitlines()]
    return {row["model"]: row["config"] for row in map(json.loads, lines)}


def merged(config: Config, changes: Config) -> Config:
    """Return the config with the changes applied, also inside its sections."""
    result = dict(config)
    for key, value in changes.items():
        is_section = key.endswith("_config") and value and config.get(key)
        result[key] = config[key] | value if is_section else value
    return result


def _recorded(hub_id: str, family: str, **changes: Any) -> Architecture:
    """Return a recorded model without its quantisation, and without code of its own."""
    left_out = ("quantization_config", "auto_map")
    config = {k: v for k, v in _recorded_configs()[hub_id].items() if k not in left_out}
    return Architecture(merged(config, changes), family)


def _recalled(class_name: str, model_type: str, family: str, **keys: Any) -> Architecture:
    identity = {"architectures": [class_name], "model_type": model_type, "torch_dtype": "bfloat16"}
    return Architecture(identity | keys, family)


def _size(layers: int, width: int, mlp: int, heads: int, kv_heads: int | None = None) -> Config:
    size = {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": mlp,
        "num_attention_heads": heads,
    }
    return size | ({"num_key_value_heads": kv_heads} if kv_heads else {})


def _dense() -> dict[str, Architecture]:
    llama_rope = _recorded_configs()["meta-llama/Llama-3.3-70B-Instruct"]["rope_scaling"]
    llama_8b = "meta-llama/Llama-3.1-8B-Instruct"
    return {
        "Llama-3.1-8B": _recorded(llama_8b, "llama", rope_scaling=llama_rope),
        "Llama-3.2-3B": _recorded("unsloth/Llama-3.2-3B-Instruct", "llama"),
        "Llama-3.3-70B": _recorded("meta-llama/Llama-3.3-70B-Instruct", "llama"),
        "Qwen2.5-1.5B": _recorded("Qwen/Qwen2.5-1.5B-Instruct", "qwen2"),
        "Qwen2.5-7B": _recorded("Qwen/Qwen2.5-7B-Instruct", "qwen2"),
        "Qwen3-0.6B": _recorded(
            "Qwen/Qwen3-8B", "qwen3", **_size(28, 1024, 3072, 16, 8), tie_word_embeddings=True
        ),
        "Qwen3-8B": _recorded("Qwen/Qwen3-8B", "qwen3"),
        "Qwen3-32B": _recorded("Qwen/Qwen3-32B", "qwen3"),
        "Mistral-7B": _recorded("mistralai/Mistral-7B-Instruct-v0.2", "mistral", rope_theta=1e6),
        "gemma-2-9b": _recorded("google/gemma-2-9b-it", "gemma", torch_dtype="bfloat16"),
        "gemma-3-1b": _recorded("google/gemma-3-1b-it", "gemma"),
        "phi-4": _recalled(
            "Phi3ForCausalLM",
            "phi3",
            "qwen2",
            **_size(40, 5120, 17920, 40, 10),
            vocab_size=100352,
            max_position_embeddings=16384,
            original_max_position_embeddings=16384,
            rope_theta=250000,
        ),
    }


def _with_experts() -> dict[str, Architecture]:
    deepseek_routing = {
        "hidden_act": "silu",
        "norm_topk_prob": True,
        "routed_scaling_factor": 2.5,
        "scoring_func": "sigmoid",
        "topk_method": "noaux_tc",
    }
    return {
        "Qwen3-30B-A3B": _recorded("Qwen/Qwen3-30B-A3B", "qwen3"),
        "Qwen3-235B-A22B": _recorded("Qwen/Qwen3-235B-A22B-Instruct-2507-FP8", "qwen3"),
        "gpt-oss-20b": _recorded("openai/gpt-oss-20b", "harmony"),
        "gpt-oss-120b": _recorded("openai/gpt-oss-120b", "harmony"),
        "DeepSeek-V2-Lite": _recorded("deepseek-ai/DeepSeek-V2-Lite-Chat", "deepseek"),
        "DeepSeek-R1": _recorded("deepseek-ai/DeepSeek-R1", "deepseek", **deepseek_routing),
        "Mixtral-8x7B": _recalled(
            "MixtralForCausalLM",
            "mixtral",
            "mistral",
            **_size(32, 4096, 14336, 32, 8),
            num_local_experts=8,
            num_experts_per_tok=2,
            vocab_size=32000,
            max_position_embeddings=32768,
            rope_theta=1e6,
        ),
    }


def _with_state() -> dict[str, Architecture]:
    tower = {"deepstack_visual_indexes": [], "num_position_embeddings": 2304}
    return {
        "Qwen3.6-27B": _recorded("Qwen/Qwen3.6-27B", "qwen3_vl", vision_config=tower),
        "Qwen3.6-35B-A3B": _recorded("Qwen/Qwen3.6-35B-A3B", "qwen3_vl", vision_config=tower),
        "Nemotron-3-Nano-30B": _recorded(
            "nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16",
            "qwen3",
            mlp_hidden_act="relu2",
            norm_topk_prob=True,
            routed_scaling_factor=2.5,
        ),
        "granite-4.0-h-tiny": _recorded(
            "ibm-granite/granite-4.0-h-tiny", "qwen2", position_embedding_type="nope"
        ),
        "Qwen3-Next-80B": _recorded("Qwen/Qwen3-Next-80B-A3B-Instruct", "qwen3"),
        "Mamba-Codestral-7B": _recalled(
            "Mamba2ForCausalLM",
            "mamba2",
            "mistral",
            num_hidden_layers=64,
            hidden_size=4096,
            intermediate_size=8192,
            num_heads=128,
            head_dim=64,
            n_groups=8,
            state_size=128,
            vocab_size=32768,
            tie_word_embeddings=False,
        ),
    }


def _multimodal() -> dict[str, Architecture]:
    scout_vision = _size(34, 1408, 5632, 16) | {"image_size": 336, "vision_output_dim": 4096}
    qwen3_vl_text = {
        "model_type": "qwen3_vl_text",
        "vocab_size": 151936,
        "max_position_embeddings": 262144,
        "rope_theta": 5000000,
        "rope_scaling": {
            "rope_type": "default",
            "mrope_interleaved": True,
            "mrope_section": [24, 20, 20],
        },
    }
    return {
        "Qwen2.5-VL-7B": _recorded(
            "Qwen/Qwen2.5-7B-Instruct",
            "qwen2_5_vl",
            architectures=["Qwen2_5_VLForConditionalGeneration"],
            model_type="qwen2_5_vl",
            max_position_embeddings=128000,
            rope_scaling={"type": "mrope", "mrope_section": [16, 24, 24]},
            vision_config={"hidden_size": 1280, "intermediate_size": 3420, "out_hidden_size": 3584},
        ),
        "Qwen3-VL-8B": _recalled(
            "Qwen3VLForConditionalGeneration",
            "qwen3_vl",
            "qwen3_vl",
            text_config=_size(36, 4096, 12288, 32, 8) | qwen3_vl_text,
            vision_config={"out_hidden_size": 4096},
            tie_word_embeddings=False,
        ),
        "gemma-3-27b": _recorded(
            "google/gemma-3-27b-it", "gemma3", vision_config={"vision_use_head": False}
        ),
        "gemma-4-31B": _recorded(
            "google/gemma-4-31B-it",
            "gemma4",
            vision_config={"head_dim": 72, "standardize": True, "default_output_length": 280},
        ),
        "Llama-4-Scout": _recorded(
            "meta-llama/Llama-4-Scout-17B-16E-Instruct", "llama4", vision_config=scout_vision
        ),
        "llava-1.5-7b": _recorded(
            "llava-hf/llava-1.5-7b-hf",
            "llava",
            vision_config={"intermediate_size": 4096, "num_attention_heads": 16},
        ),
        "Qwen2-Audio-7B": _recalled(
            "Qwen2AudioForConditionalGeneration",
            "qwen2_audio",
            "qwen2_audio",
            audio_config={"model_type": "qwen2_audio_encoder", "num_mel_bins": 128},
            text_config=_size(32, 4096, 11008, 32, 32)
            | {"model_type": "qwen2", "vocab_size": 156032, "max_position_embeddings": 8192},
        ),
        "whisper-medium": _recalled(
            "WhisperForConditionalGeneration",
            "whisper",
            "whisper",
            d_model=1024,
            encoder_layers=24,
            decoder_layers=24,
            encoder_attention_heads=16,
            decoder_attention_heads=16,
            encoder_ffn_dim=4096,
            decoder_ffn_dim=4096,
            is_encoder_decoder=True,
            torch_dtype="float32",
        ),
    }


def _encoders() -> dict[str, Architecture]:
    large = _size(24, 1024, 4096, 16) | {"torch_dtype": "float32"}
    return {
        "bge-large": _recalled("BertModel", "bert", "bert", **large, vocab_size=30522),
        "bge-reranker-v2-m3": _recalled(
            "XLMRobertaForSequenceClassification",
            "xlm-roberta",
            "roberta",
            **large,
            vocab_size=250002,
            max_position_embeddings=8194,
            type_vocab_size=1,
            id2label={"0": "LABEL_0"},
        ),
    }


def architectures() -> dict[str, Architecture]:
    return _dense() | _with_experts() | _with_state() | _multimodal() | _encoders()
