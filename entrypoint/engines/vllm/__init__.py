"""vLLM: its steps, in order."""

from collections.abc import Sequence

from entrypoint.engines.engine import Engine, Step
from entrypoint.engines.vllm import (
    config_file,
    engine_kwargs,
    grammar,
    notes,
    processes,
    reading,
    removed,
    rope,
    values,
    variables,
)
from entrypoint.engines.vllm.cpu import checks as cpu_checks
from entrypoint.engines.vllm.cpu import dtype as cpu_dtype
from entrypoint.engines.vllm.cpu import layout as cpu_layout
from entrypoint.engines.vllm.cpu import memory as cpu_memory
from entrypoint.engines.vllm.cpu import sizing as cpu_sizing
from entrypoint.engines.vllm.gpu import attention, devices, host, kernels, precision
from entrypoint.engines.vllm.gpu import checks as gpu_checks
from entrypoint.engines.vllm.gpu import memory as gpu_memory
from entrypoint.engines.vllm.gpu import sizing as gpu_sizing
from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.versions import release_of
from entrypoint.plan import Budget
from entrypoint.rules import container, mangled, numbers
from entrypoint.rules.identity import IDENTITY_RULES
from entrypoint.rules.tcmalloc import preload_tcmalloc

FIRST: Sequence[Step] = (
    preload_tcmalloc,
    container.describe_machine,
    notes.describe_engine,
    container.check_own_variables,
    # Repairs
    container.drop_service_links,
    variables.drop_dead_variables,
    variables.spell_integers,
    numbers.spell_thread_counts,
    *mangled.SHAPE_REPAIRS,
    removed.translate_foreign_flags,
    config_file.read_config,
    engine_kwargs.check_num_gpus,
    engine_kwargs.apply_model_file,
    removed.translate_removed_flags,
    removed.translate_newer_values,
    numbers.spell_numbers,
    values.check_values,
    # The model
    reading.settle_model,
    notes.follow_kserve,
    reading.read_model,
    rope.translate_rope,
    notes.describe_model,
    notes.describe_cluster,
    attention.translate_backend_variable,
)
BY_DEVICE: dict[str | None, Sequence[Step]] = {
    "cpu": (
        cpu_layout.choose_binding,
        cpu_layout.choose_processes,
        cpu_layout.choose_threads,
        cpu_layout.choose_compilation,
        cpu_dtype.choose_dtype,
        cpu_sizing.choose_context,
        cpu_sizing.choose_sequences,
        cpu_sizing.choose_kv,
        cpu_checks.check_memory,
        cpu_checks.check_kv_holds_context,
        cpu_checks.check_fraction,
        cpu_checks.check_numa,
        processes.check_shm,
    ),
    "cuda": (
        devices.translate_uuids,
        precision.choose_dtype,
        gpu_sizing.choose_parallelism,
        devices.require_gpus,
        devices.choose_threads,
        devices.describe_gpus,
        kernels.check_kernels,
        kernels.check_driver,
        kernels.check_toolchain,
        precision.check_quantization,
        attention.check_flashinfer,
        gpu_sizing.choose_fraction,
        gpu_sizing.choose_sequences,
        gpu_sizing.choose_context,
        gpu_checks.check_memory,
        gpu_checks.check_fraction,
        host.check_host_memory,
        processes.check_shm,
    ),
}
LAST: Sequence[Step] = (
    *IDENTITY_RULES,
    values.check_length,
    values.check_parallelism,
    notes.check_model,
    removed.check_unknown_flags,
    variables.check_debugging,
    cpu_layout.check_instructions,
    processes.check_thread_pools,
    container.check_listen_address,
)
BUDGETS = {"cpu": cpu_memory.budget, "cuda": gpu_memory.budget}


def _steps(draft: VllmDraft) -> Sequence[Step]:
    return (*FIRST, *BY_DEVICE.get(release_of(draft).install.device, ()), *LAST)


def _budget(draft: VllmDraft) -> Budget | None:
    budget = BUDGETS.get(release_of(draft).install.device or "")
    return budget(draft) if budget else None


ENGINE = Engine(
    grammar.begin,
    _steps,
    grammar.argv,
    _budget,
    default_port=8000,
    read_settings=[config_file.read_config],
)
