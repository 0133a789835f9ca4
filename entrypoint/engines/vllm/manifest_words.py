"""This module tells `check` what vLLM's commands, flags and variables mean in a manifest."""

from entrypoint.engines.check_types import ManifestWords

MANIFEST_WORDS = ManifestWords(
    sign_pattern=(
        r"--(max.model.len|served.model.name|tensor.parallel.size|gpu.memory.utilization)\b"
    ),
    variable_pattern=r"VLLM_|LMCACHE_|RAY_ADDRESS",
    module_pattern=r"vllm\.entrypoints\.[\w.]+|dynamo\.vllm|huggingfaceserver",
    name_flags=("--served-model-name",),
    config_flags=("--config",),
    delegating_flags=("--omni",),  # vLLM-Omni has flags of its own.
    indifferent_pattern=(
        r"--(root-path|download-dir|otlp-.*"
        r"|.*-log-level|.*-parser|.*-addr(ess)?|.*-port|.*-events-config)"
    ),
    far_reaching_pattern=r"parallel-|node|backend|device|--config",
    parser_pattern=r"-parser(-plugin)?$",
    can_avoid_gpu=False,
)
