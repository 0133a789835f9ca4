"""Describe the tokenizer and the processor of each family that reads images or sound.

A language model recalled the tokens and the processors' settings.
"""

from dataclasses import replace

from lab.rehearsals.models.families import GEMMA, QWEN2, QWEN3, Family

CLIP_COLOURS = {
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}
CENTRED_COLOURS = {"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}

QWEN_VISION_IDS = {
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
}
QWEN_PLACEHOLDERS = {
    "image": "<|vision_start|><|image_pad|><|vision_end|>",
    "video": "<|vision_start|><|video_pad|><|vision_end|>",
}
QWEN2_5_PATCHES = CLIP_COLOURS | {
    "processor_class": "Qwen2_5_VLProcessor",
    "image_processor_type": "Qwen2VLImageProcessor",
    "min_pixels": 3136,
    "max_pixels": 12845056,
    "patch_size": 14,
    "temporal_patch_size": 2,
    "merge_size": 2,
}
QWEN3_PATCHES = CENTRED_COLOURS | {
    "processor_class": "Qwen3VLProcessor",
    "patch_size": 16,
    "temporal_patch_size": 2,
    "merge_size": 2,
}
GEMMA_IMAGE_ROLES = {
    "boi_token": "<start_of_image>",
    "eoi_token": "<end_of_image>",
    "image_token": "<image_soft_token>",
}
GEMMA4_MEDIA_ROLES = {
    "boi_token": "<|image>",
    "eoi_token": "<image|>",
    "image_token": "<|image|>",
    "boa_token": "<|audio>",
    "eoa_token": "<audio|>",
    "audio_token": "<|audio|>",
    "video_token": "<|video|>",
}

MEDIA_FAMILIES = {
    "qwen2_5_vl": replace(
        QWEN2,
        id_keys=QWEN_VISION_IDS,
        placeholders=QWEN_PLACEHOLDERS,
        files={"preprocessor_config.json": QWEN2_5_PATCHES},
    ),
    "qwen3_vl": replace(
        QWEN3,
        id_keys=QWEN_VISION_IDS,
        placeholders=QWEN_PLACEHOLDERS,
        files={
            "preprocessor_config.json": QWEN3_PATCHES
            | {
                "image_processor_type": "Qwen2VLImageProcessorFast",
                "size": {"shortest_edge": 65536, "longest_edge": 16777216},
            },
            "video_preprocessor_config.json": QWEN3_PATCHES
            | {
                "video_processor_type": "Qwen3VLVideoProcessor",
                "size": {"shortest_edge": 4096, "longest_edge": 25165824},
            },
        },
    ),
    "gemma3": replace(
        GEMMA,
        roles=GEMMA.roles | GEMMA_IMAGE_ROLES,
        id_keys={f"{role}_index": token for role, token in GEMMA_IMAGE_ROLES.items()},
        placeholders={"image": "<start_of_image>"},
        # Gemma's processor puts blank lines around an image, and vLLM looks up their ids.
        tokens=(*GEMMA.tokens, "\n", "\n\n", "\n\n\n", "\n\n\n\n"),
        files={
            "processor_config.json": {
                "processor_class": "Gemma3Processor",
                "image_seq_length": 256,
            },
            "preprocessor_config.json": CENTRED_COLOURS
            | {
                "processor_class": "Gemma3Processor",
                "image_processor_type": "Gemma3ImageProcessor",
                "size": {"height": 896, "width": 896},
            },
        },
    ),
    "gemma4": Family(
        roles=GEMMA.roles | GEMMA4_MEDIA_ROLES,
        turn=("<|turn>ROLE\n", "<turn|>\n"),
        tokens=(
            *("<|turn>", "<turn|>", "<|channel>", "<channel|>", '<|"|>'),
            *("<|tool_call>", "<tool_call|>", "<|tool_response>", "<tool_response|>"),
        ),
        id_keys={f"{role}_id": token for role, token in GEMMA4_MEDIA_ROLES.items()},
        placeholders={"image": "<|image|>", "video": "<|video|>", "audio": "<|audio|>"},
        files={
            "processor_config.json": {
                "processor_class": "Gemma4Processor",
                "image_processor": {"image_processor_type": "Gemma4ImageProcessor"},
                "video_processor": {"video_processor_type": "Gemma4VideoProcessor"},
                "feature_extractor": {"feature_extractor_type": "Gemma4AudioFeatureExtractor"},
            }
        },
    ),
    "llama4": Family(
        roles={
            "bos_token": "<|begin_of_text|>",
            "eos_token": "<|eot|>",
            "pad_token": "<|finetune_right_pad|>",
        },
        turn=("<|header_start|>ROLE<|header_end|>\n\n", "<|eot|>"),
        tokens=(
            *("<|header_start|>", "<|header_end|>", "<|python_start|>", "<|python_end|>"),
            *("<|image|>", "<|tile_x_separator|>", "<|tile_y_separator|>"),
        ),
        id_keys={
            "boi_token_index": "<|image_start|>",
            "eoi_token_index": "<|image_end|>",
            "image_token_index": "<|patch|>",
        },
        placeholders={"image": "<|image|>"},
        files={
            "processor_config.json": {"processor_class": "Llama4Processor", "patch_size": 14},
            "preprocessor_config.json": CENTRED_COLOURS
            | {
                "processor_class": "Llama4Processor",
                "image_processor_type": "Llama4ImageProcessorFast",
                "max_patches": 16,
                "size": {"height": 336, "width": 336},
            },
        },
    ),
    "llava": Family(
        roles={
            "bos_token": "<s>",
            "eos_token": "</s>",
            "pad_token": "<pad>",
            "image_token": "<image>",
        },
        turn=("ROLE: ", "\n"),
        id_keys={"image_token_index": "<image>"},
        placeholders={"image": "<image>"},
        files={
            "processor_config.json": {
                "processor_class": "LlavaProcessor",
                "patch_size": 14,
                "num_additional_image_tokens": 1,
                "vision_feature_select_strategy": "default",
            },
            "preprocessor_config.json": CLIP_COLOURS
            | {
                "processor_class": "LlavaProcessor",
                "image_processor_type": "CLIPImageProcessor",
                "size": {"shortest_edge": 336},
                "crop_size": {"height": 336, "width": 336},
            },
        },
    ),
    "qwen2_audio": replace(
        QWEN2,
        tokens=(*QWEN2.tokens, "<|audio_bos|>", "<|audio_eos|>"),
        id_keys={"audio_token_index": "<|AUDIO|>"},
        placeholders={"audio": "<|audio_bos|><|AUDIO|><|audio_eos|>"},
        files={
            "preprocessor_config.json": {
                "processor_class": "Qwen2AudioProcessor",
                "feature_extractor_type": "WhisperFeatureExtractor",
                "feature_size": 128,
                "return_attention_mask": True,
            }
        },
    ),
}
