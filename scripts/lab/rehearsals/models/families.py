"""Describe the tokenizer of each family of text models.

The words of a stand-in tokenizer are SmolLM2's. Its special tokens are the family's own, but they
have other ids than in the published files, so the ids in config.json are set to match. A language
model recalled the tokens.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from lab.models import EMBEDDER, SPEECH


@dataclass(frozen=True)
class Family:
    roles: dict[str, str]  # tokenizer_config.json names these tokens, such as eos_token.
    turn: tuple[str, str] | None  # These texts open and close a turn of a chat.
    tokens: tuple[str, ...] = ()
    id_keys: dict[str, str] = field(default_factory=dict)  # config.json holds these tokens' ids.
    placeholders: dict[str, str] = field(default_factory=dict)  # A prompt marks media with these.
    files: dict[str, dict[str, Any]] = field(default_factory=dict)


QWEN2 = Family(
    roles={"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"},
    turn=("<|im_start|>ROLE\n", "<|im_end|>\n"),
    tokens=("<|im_start|>", "<tool_call>", "</tool_call>"),
)
QWEN3 = replace(
    QWEN2, tokens=(*QWEN2.tokens, "<tool_response>", "</tool_response>", "<think>", "</think>")
)
GEMMA = Family(
    roles={"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>"},
    turn=("<start_of_turn>ROLE\n", "<end_of_turn>\n"),
    tokens=("<start_of_turn>", "<end_of_turn>"),
)

TEXT_FAMILIES = {
    "qwen2": QWEN2,
    "qwen3": QWEN3,
    "gemma": GEMMA,
    "llama": Family(
        roles={"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"},
        turn=("<|start_header_id|>ROLE<|end_header_id|>\n\n", "<|eot_id|>"),
        tokens=("<|start_header_id|>", "<|end_header_id|>", "<|eom_id|>", "<|python_tag|>"),
    ),
    "mistral": Family(
        roles={"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
        turn=("[INST]", "[/INST]"),
        tokens=("[INST]", "[/INST]", "[TOOL_CALLS]"),
    ),
    "roberta": Family(
        roles={"bos_token": "<s>", "eos_token": "</s>", "sep_token": "</s>", "pad_token": "<pad>"},
        turn=None,
    ),
    "harmony": Family(
        roles={"bos_token": "<|startoftext|>", "eos_token": "<|return|>"},
        turn=("<|start|>ROLE<|message|>", "<|end|>"),
        tokens=("<|start|>", "<|message|>", "<|end|>", "<|channel|>", "<|constrain|>", "<|call|>"),
    ),
    "deepseek": Family(
        roles={
            "bos_token": "<\uff5cbegin▁of▁sentence\uff5c>",
            "eos_token": "<\uff5cend▁of▁sentence\uff5c>",
        },
        turn=("ROLE: ", "\n\n"),
        tokens=(
            "<think>",
            "</think>",
            *(
                f"<\uff5ctool▁{mark}\uff5c>"
                for mark in ("calls▁begin", "calls▁end", "call▁begin", "call▁end", "sep")
            ),
        ),
    ),
}

# The models of these families have the same tokenizer and processor as a small real model.
BORROWED = {"bert": EMBEDDER, "whisper": SPEECH}
