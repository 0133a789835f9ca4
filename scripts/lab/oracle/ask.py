"""Ask vLLM how much GPU memory some starts would take.

    python -m ask STARTS

A rehearsal runs this module in place of `vllm serve`, so the card is already pretended. STARTS is a
JSON list of argument lists. For each of them, one line is printed with MARK and a reply in JSON.
"""

import json
import os
import sys
import traceback
from typing import Any, NoReturn

import torch
import transformers
from _rehearsal import executor
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.lora.layers import BaseLayerWithLoRA
from vllm.usage.usage_lib import UsageContext
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.core import kv_cache_planning as planning

MARK = "REPLY "
# A case is only a config, and its model may be far larger than the card. The cache therefore gets
# 4 TiB, which is more than any case needs for one request.
ALWAYS = ("--skip-tokenizer-init", "--load-format=dummy", "--enforce-eager")
ALWAYS += (f"--kv-cache-memory-bytes={4 * 2**40}",)
# These model types ship their config class with the checkpoint. A plain config holds the same keys.
REMOTE_CONFIGS = ("bailing_moe", "bailing_hybrid", "internlm2")
# The Transformers backend puts this inside a shared expert's name. No checkpoint has it, and it
# would make that expert look like a routed one.
WRAPPED_SHARED = ".experts._shared_experts._layer."
STORED_AS = {
    torch.bfloat16: "BF16",
    torch.float16: "F16",
    torch.float32: "F32",
    torch.float8_e4m3fn: "F8_E4M3",
    torch.int32: "I32",
}


class Measured(executor.OneRank):
    """This rank replies once its cache is planned. The scheduler would need a case's processor."""

    def initialize_from_config(self, cache_plans: list[Any]) -> NoReturn:
        config, model = self.vllm_config, self.driver_worker.worker.get_model()
        settings = config.model_config
        tensors = {
            name.replace(WRAPPED_SHARED, "."): (STORED_AS.get(tensor.dtype, "U8"), tensor.nbytes)
            for name, tensor in model.named_parameters()
        }
        weights = sum(size for _, size in tensors.values())
        reply(
            length=settings.max_model_len,
            request_bytes=request_bytes(config, cache_plans[0]),
            weights=weights,
            drafter=self.weights - weights,
            slots=adapter_slots(model),
            has_stages=settings.registry.is_pp_supported_model(settings.architectures, settings),
            tensors=tensors,
        )
        os._exit(0)


def request_bytes(config: Any, plan: Any) -> int:
    """Return the bytes of cache without which vLLM refuses the model's length."""
    builder = planning.get_kv_cache_config_builder(config)
    return planning._max_memory_usage_bytes_from_groups(builder, config, plan.kv_cache_groups)


def adapter_slots(model: torch.nn.Module) -> int:
    """Return the bytes of the LoRA slots."""
    size = 0
    for layer in model.modules():
        for key, held in vars(layer).items():
            if isinstance(layer, BaseLayerWithLoRA) and key.endswith("_stacked"):
                tensors = held if isinstance(held, tuple | list) else (held,)
                size += sum(tensor.nbytes for tensor in tensors if tensor._base is None)
    return size


def reply(**fields: Any) -> None:
    print(f"\n{MARK}{json.dumps(fields)}", flush=True)


def answer(parser: FlexibleArgumentParser, words: list[str]) -> NoReturn:
    """Take one start through the rehearsal's engine core, which ends this process."""
    model, *flags = words
    try:
        parsed = parser.parse_args([f"--model={model}", *ALWAYS, *flags])
        arguments = AsyncEngineArgs.from_cli_args(parsed)
        config = arguments.create_engine_config(UsageContext.OPENAI_API_SERVER)
        executor.build_core(config, {"host_memory": 0, "reserve": 0})
    except BaseException:  # vLLM rejects a model with any kind of error.
        reply(error=traceback.format_exc())
        os._exit(0)
    os._exit(1)


def main() -> None:
    executor.OneRank = Measured
    for model_type in REMOTE_CONFIGS:
        plain = type("RemoteConfig", (transformers.PreTrainedConfig,), {"model_type": model_type})
        transformers.AutoConfig.register(model_type, plain, exist_ok=True)
    parser = AsyncEngineArgs.add_cli_args(FlexibleArgumentParser())
    for words in json.loads(sys.argv[1]):
        if not (child := os.fork()):
            answer(parser, words)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            reply(error=f"The start's process ended with {status}, and gave no reply.")


if __name__ == "__main__":
    main()
