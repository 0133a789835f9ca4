"""Ask vLLM how much GPU memory models would take. This script runs in vLLM's interpreter.

    python ask.py QUESTIONS ANSWERS

Each line of QUESTIONS is a JSON list of `vllm serve` arguments, and gets one line in ANSWERS.
"""

import copy
import functools
import json
import resource
import sys
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

import pretend
import torch

MEMORY_LIMIT = 6 * 2**30  # in case a layer allocates host memory despite the meta device
ALWAYS = ("--skip-tokenizer-init", "--load-format", "dummy", "--enforce-eager")
STORED_AS = {
    torch.bfloat16: "BF16",
    torch.float16: "F16",
    torch.float32: "F32",
    torch.float8_e4m3fn: "F8_E4M3",
    torch.int32: "I32",
}


@functools.cache
def parser() -> Any:
    from vllm.engine.arg_utils import EngineArgs
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    return EngineArgs.add_cli_args(FlexibleArgumentParser())


def configure(words: list[str]) -> Any:
    from vllm.engine.arg_utils import EngineArgs
    from vllm.usage.usage_lib import UsageContext

    model, *flags = words
    parsed = parser().parse_args([f"--model={model}", *ALWAYS, *flags])
    return EngineArgs.from_cli_args(parsed).create_engine_config(UsageContext.OPENAI_API_SERVER)


def build(config: Any) -> torch.nn.Module:
    from vllm.model_executor.layers import rotary_embedding
    from vllm.model_executor.model_loader.utils import initialize_model
    from vllm.utils.torch_utils import set_default_torch_dtype

    parallel = config.parallel_config
    pretend.join_groups(parallel.tensor_parallel_size, parallel.data_parallel_size)
    rotary_embedding._ROPE_DICT.clear()
    with set_default_torch_dtype(config.model_config.dtype), torch.device("meta"):
        return initialize_model(config)


def adapter_slots(config: Any, model: torch.nn.Module) -> Counter[str]:
    """Return the bytes of the LoRA slots, by module name."""
    from vllm.lora import model_manager
    from vllm.lora.layers import BaseLayerWithLoRA

    pretend.without_adapter_kernels(model)
    manager = model_manager.create_lora_manager(
        model,
        max_num_seqs=config.scheduler_config.max_num_seqs,
        max_num_batched_tokens=config.scheduler_config.max_num_batched_tokens,
        vocab_size=config.model_config.get_vocab_size(),
        lora_config=config.lora_config,
        vllm_config=config,
        device=torch.device("meta"),
    )
    sizes: Counter[str] = Counter()
    for name, module in manager.model.named_modules():
        if isinstance(module, BaseLayerWithLoRA):
            for key, held in vars(module).items():
                tensors = held if isinstance(held, tuple | list) else (held,)
                if key.endswith("_stacked"):
                    owned = (tensor for tensor in tensors if tensor._base is None)
                    sizes[name.rpartition(".")[2]] += sum(tensor.nbytes for tensor in owned)
    return sizes


def drafter_weights(config: Any, target: torch.nn.Module) -> int:
    """Return the bytes of the drafter that the worker builds, less those shared with `target`."""
    from vllm.model_executor.model_loader.utils import initialize_model
    from vllm.utils.torch_utils import set_default_torch_dtype
    from vllm.v1.worker.gpu.spec_decode.eagle import utils as eagle

    def on_meta(vllm_config: Any, model_config: Any, prefix: str = "") -> torch.nn.Module:
        with set_default_torch_dtype(model_config.dtype), torch.device("meta"):
            return initialize_model(vllm_config, model_config=model_config, prefix=prefix)

    speculation = config.speculative_config
    if speculation.use_eagle():
        eagle.get_model = on_meta
        drafter = eagle.load_eagle_model(target, config)
    elif speculation.uses_draft_model():
        own = copy.copy(config)
        own.model_config, own.quant_config = speculation.draft_model_config, None
        drafter = on_meta(own, own.model_config, prefix="draft_model")
    else:
        return 0
    shared = set(map(id, target.parameters()))
    return sum(tensor.nbytes for tensor in drafter.parameters() if id(tensor) not in shared)


def cache_of(config: Any) -> dict[str, Any]:
    from vllm.distributed.kv_transfer.kv_connector.utils import get_current_attn_backends
    from vllm.platforms import current_platform
    from vllm.v1.attention.backends import utils as backends
    from vllm.v1.core import kv_cache_utils
    from vllm.v1.core.single_type_kv_cache_manager import register_all_kvcache_specs
    from vllm.v1.worker.gpu.attn_utils import get_kv_cache_spec

    current_platform.update_block_size_for_backend(config)
    specs = get_kv_cache_spec(config)
    if not specs:
        return {"request_bytes": 0, "block_bytes": 0, "pages": {}}
    pages = Counter(
        f"{type(spec).__name__} {spec.page_size_bytes}/{spec.block_size}" for spec in specs.values()
    )
    register_all_kvcache_specs(config)
    layouts = backends.get_supported_kv_cache_layouts(get_current_attn_backends(config))
    names = [layout.name for layout in layouts]
    backends.resolve_kv_cache_layout(config, [names], list(specs.values()))
    groups = kv_cache_utils.get_kv_cache_groups(config, specs)
    return {
        "request_bytes": kv_cache_utils._max_memory_usage_bytes_from_groups(config, groups),
        "block_bytes": kv_cache_utils._pool_bytes_per_block(config, groups),
        "pages": pages,
    }


def has_stages(config: Any) -> bool:
    model = config.model_config
    return bool(model.registry.is_pp_supported_model(model.architectures, model))


def answer(words: list[str]) -> dict[str, Any]:
    from vllm.config import set_current_vllm_config

    config = configure(words)
    with set_current_vllm_config(config):
        model = build(config)
        drafter = drafter_weights(config, model) if config.speculative_config else 0
        cache = cache_of(config)
        adapters = adapter_slots(config, model) if config.lora_config else {}
    tensors = {
        name: (STORED_AS.get(tensor.dtype, "U8"), tensor.numel() * tensor.element_size())
        for name, tensor in model.named_parameters()
    }
    weights = sum(size for _, size in tensors.values())
    length = config.model_config.max_model_len
    added = {"adapters": adapters, "drafter": drafter, "has_stages": has_stages(config)}
    return {"length": length, "weights": weights, **cache, **added, "tensors": tensors}


def main() -> None:
    questions, answers = map(Path, sys.argv[1:])
    pretend.install()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    with answers.open("w") as file:
        for line in questions.read_text().splitlines():
            try:
                found = answer(json.loads(line))
            except Exception:  # vLLM rejects a model with any kind of error
                found = {"error": traceback.format_exc()}
            print(json.dumps(found), file=file, flush=True)


if __name__ == "__main__":
    main()
