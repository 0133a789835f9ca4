"""Name every full-size folder: the published ones, and those that were damaged on purpose."""

from dataclasses import replace

from lab.rehearsals.models import quantised
from lab.rehearsals.models.adapters import ATTENTION, Adapter, lora
from lab.rehearsals.models.checkpoint import Checkpoint, Stored
from lab.rehearsals.models.drafts import eagle3_draft, eagle_draft
from lab.rehearsals.models.published import with_fused_experts

Models = dict[str, Checkpoint]


def _for_sentence_transformers(model: Checkpoint, pooling: str) -> Checkpoint:
    steps = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    modules = [
        {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{step}"}
        for n, (path, step) in enumerate(steps.items())
    ]
    pooler = {
        "word_embedding_dimension": model.config["hidden_size"],
        f"pooling_mode_{pooling}": True,
    }
    return model.with_files({"modules.json": modules, "1_Pooling/config.json": pooler})


def _derived(plain: Models) -> Models:
    llama = plain["Llama-3.1-8B"]
    qwen_without_head = plain["Qwen3-0.6B"].renamed(r"^model\.", "")
    return {
        "bge-large": _for_sentence_transformers(plain["bge-large"], "cls_token"),
        "Qwen3-Embedding-0.6B": _for_sentence_transformers(qwen_without_head, "lasttoken"),
        "Qwen3.6-35B-A3B": with_fused_experts(plain["Qwen3.6-35B-A3B"]),
        "EAGLE-Llama-3.1-8B": eagle_draft(llama),
        "EAGLE3-Llama-3.1-8B": eagle3_draft(llama),
    }


def _quantised(plain: Models) -> Models:
    """Return the quantised models. Those that were published only so keep their plain names."""
    llama, large_llama = plain["Llama-3.1-8B"], plain["Llama-3.3-70B"]
    qwen_moe = plain["Qwen3-30B-A3B"]
    return {
        "Llama-3.1-8B-FP8": quantised.fp8_per_tensor(llama),
        "Llama-3.1-8B-W8A8": quantised.compressed_w8a8(llama, "int"),
        "Llama-3.1-8B-W4A16": quantised.compressed_w4a16(llama),
        "Llama-3.3-70B-FP8-dynamic": quantised.compressed_w8a8(large_llama, "float"),
        "Llama-3.3-70B-FP8": quantised.modelopt_fp8(large_llama),
        "Llama-3.3-70B-NVFP4": quantised.modelopt_nvfp4(large_llama),
        "Qwen2.5-1.5B-AWQ": quantised.awq(plain["Qwen2.5-1.5B"]),
        "Qwen2.5-1.5B-FP8": quantised.fp8_blocks(plain["Qwen2.5-1.5B"]),
        "Qwen2.5-7B-AWQ": quantised.awq(plain["Qwen2.5-7B"]),
        "Qwen2.5-7B-GPTQ": quantised.gptq(plain["Qwen2.5-7B"]),
        "Qwen2.5-VL-7B-AWQ": quantised.awq(plain["Qwen2.5-VL-7B"]),
        "Qwen3-8B-FP8": quantised.fp8_blocks(plain["Qwen3-8B"]),
        "Qwen3-32B-AWQ": quantised.awq(plain["Qwen3-32B"]),
        "Qwen3-30B-A3B-FP8": quantised.fp8_blocks(qwen_moe),
        "Qwen3-30B-A3B-GPTQ": quantised.gptq(qwen_moe),
        "Qwen3-30B-A3B-NVFP4": quantised.modelopt_nvfp4(qwen_moe),
        "Qwen3.6-27B-FP8": quantised.fp8_blocks(plain["Qwen3.6-27B"]),
        "Qwen3-235B-A22B": quantised.fp8_blocks(plain["Qwen3-235B-A22B"]),
        "DeepSeek-R1": quantised.fp8_blocks(plain["DeepSeek-R1"], lists_skipped=False),
        "gpt-oss-20b": quantised.mxfp4(plain["gpt-oss-20b"]),
        "gpt-oss-120b": quantised.mxfp4(plain["gpt-oss-120b"]),
    }


def _with_wrong_tensors(models: Models) -> Models:
    llama, qwen = models["Llama-3.1-8B"], models["Qwen3-8B"]
    resized = Stored("BF16", (llama.config["vocab_size"] + 2, llama.config["hidden_size"]))
    value_head = Stored("F32", (1, qwen.config["hidden_size"]))
    return {
        "compiled-prefix": qwen.renamed("^", "_orig_mod."),
        "peft-prefix": llama.renamed("^", "base_model.model."),
        "unmerged-lora": qwen.renamed(r"([qv]_proj)\.weight", r"\1.base_layer.weight"),
        "value-head": qwen.with_tensors({"v_head.summary.weight": value_head}),
        "no-final-norm": llama.without_tensors(r"^model\.norm\."),
        "no-last-layer": qwen.without_tensors(r"\.layers\.35\."),
        "no-vision-tower": models["Qwen2.5-VL-7B"].without_tensors(r"^visual\."),
        "resized-vocabulary": llama.with_tensors(
            {"model.embed_tokens.weight": resized, "lm_head.weight": resized}
        ),
        "wider-mlp": qwen.with_config(intermediate_size=14336),
        "wider-model": models["Mistral-7B"].with_config(hidden_size=5120),
        "more-kv-heads": qwen.with_config(num_key_value_heads=16),
        "qwen3-called-qwen2": qwen.with_config(
            architectures=["Qwen2ForCausalLM"], model_type="qwen2"
        ),
    }


def _with_wrong_quantisation(models: Models) -> Models:
    awq = models["Qwen3-32B-AWQ"]
    return {
        "exl2-method": awq.with_config(quantization_config={"quant_method": "exl2"}),
        "three-bit-awq": awq.with_config(quantization_config={"bits": 3}),
        "awq-without-its-config": awq.without_key("quantization_config"),
        "fp8-without-its-config": models["Qwen3-8B-FP8"].without_key("quantization_config"),
        "asymmetric-gptq": models["Qwen2.5-7B-GPTQ"].with_config(
            quantization_config={"sym": False}
        ),
    }


def _with_wrong_files(models: Models) -> Models:
    llama, qwen = models["Llama-3.1-8B"], models["Qwen3-8B"]
    lfs_pointer = (
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9085657\n"
    )
    own_code = {"AutoConfig": "configuration_novel.NovelConfig"}
    return {
        "no-image-processor": models["gemma-3-27b"].without_files("processor"),
        "no-feature-extractor": models["whisper-medium"].without_files("processor"),
        "no-tokenizer": llama.without_files(r"^tokenizer\.json"),
        "tokenizer-is-a-pointer": llama.with_files({"tokenizer.json": lfs_pointer}),
        "no-weights": replace(qwen, tensors={}),
        "shard-is-a-pointer": replace(qwen, tensors={}).with_files(
            {"model.safetensors": lfs_pointer}
        ),
        "unknown-model-type": qwen.with_config(
            model_type="novel", architectures=["NovelForCausalLM"]
        ),
        "needs-its-own-code": qwen.with_config(model_type="novel", auto_map=own_code),
    }


def _with_wrong_drafts(models: Models) -> Models:
    # The model must be unquantised, because only then does vLLM look for missing tensors.
    return {"no-mtp-layer": models["Qwen3.6-27B"].without_tensors(r"^mtp\.")}


def _adapters(models: Models) -> dict[str, Adapter]:
    llama = models["Llama-3.1-8B"]
    return {
        "lora-llama-8b": lora(llama),
        "lora-llama-8b-rank-64": lora(llama, rank=64),
        "lora-llama-70b": lora(models["Llama-3.3-70B"], targets=ATTENTION),
        "lora-qwen2.5-7b": lora(models["Qwen2.5-7B"]),
        "lora-qwen2.5-vl-7b": lora(models["Qwen2.5-VL-7B"]),
        "lora-qwen3-8b": lora(models["Qwen3-8B"]),
        "lora-qwen3-30b": lora(models["Qwen3-30B-A3B"], targets=ATTENTION),
        "lora-mamba": lora(models["Mamba-Codestral-7B"], targets=("in_proj",)),
        "lora-with-dora": lora(llama, use_dora=True),
        "lora-with-bias": lora(llama, bias="all"),
        "lora-with-saved-head": lora(llama, modules_to_save=["lm_head", "embed_tokens"]),
        "lora-without-weights": replace(lora(llama), tensors={}),
    }


def recipes(plain: Models) -> dict[str, Checkpoint | Adapter]:
    models = plain | _derived(plain) | _quantised(plain)
    return (
        models
        | _adapters(models)
        | _with_wrong_tensors(models)
        | _with_wrong_quantisation(models)
        | _with_wrong_files(models)
        | _with_wrong_drafts(models)
    )
