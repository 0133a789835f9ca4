"""Make vLLM's CPU build believe that it has H100s.

This module runs in vLLM's interpreter and relies on private APIs. Models are built on torch's meta
device, so no weight is allocated, and no socket is opened.
"""

import importlib.abc
import importlib.machinery
import sys
import types
from typing import Any
from unittest.mock import MagicMock

import torch

CAPABILITY = (9, 0)
MEMORY = 80 * 2**30
COMPUTE_UNITS = 132
EMPTY_MODULES = ("vllm._C_stable_libtorch", "vllm._moe_C_stable_libtorch")
# These are image processors and CUDA-only kernels, which vLLM imports but never uses here.
ABSENT_MODULES = (
    "torchvision",
    "vllm.vllm_flash_attn",
    "vllm._flashkda_C",
    "vllm.compilation.passes.pass_manager",
    "vllm.model_executor.kernels.linear.cute_dsl.gemm_rs_ar",
)
# These model types ship their config class with the checkpoint. A plain config holds the same keys.
REMOTE_CONFIGS = ("bailing_moe", "bailing_hybrid", "internlm2", "internlm3")
CUTLASS_PROBES = (
    "cutlass_scaled_mm_supports_fp8",
    "cutlass_scaled_mm_supports_block_fp8",
    "cutlass_scaled_mm_supports_fp4",
    "cutlass_group_gemm_supported",
)


def returning(value: object) -> Any:
    return staticmethod(lambda *args, **kwargs: value)


class AbsentModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> Any:
        if any(name == absent or name.startswith(f"{absent}.") for absent in ABSENT_MODULES):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> Any:
        return MagicMock(__path__=[], __spec__=spec, __name__=spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass


class AnyKernel(type(torch.ops._C)):
    """Mock missing CUDA kernels. Layers look them up when built, but never call them here."""

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            # Code at module level is checking which kernels were compiled, so it must get the
            # error.
            if sys._getframe(1).f_code.co_name == "<module>":
                raise
            return MagicMock()


def install() -> None:
    """Apply every patch. Each step must come before the imports that it affects."""
    for name in EMPTY_MODULES:
        sys.modules[name] = types.ModuleType(name)
    for name in ("vllm.vllm_flash_attn", "vllm.vllm_flash_attn.flash_attn_interface"):
        sys.modules[name] = MagicMock()
    for name in CUTLASS_PROBES:
        setattr(torch.ops._C, name, lambda *args: True)
    _replace_platform()
    _replace_cuda()
    _quieten_layers()
    _read_meta_tensors_as_ones()
    _stand_in_for_remote_configs()
    sys.meta_path.insert(0, AbsentModules())
    torch.ops._C.__class__ = AnyKernel
    torch.ops._flashkda_C.get_workspace_size = lambda *args: 0


def _replace_platform() -> None:
    import vllm.platforms

    # Otherwise vLLM sees a CPU build and replaces Triton with a stub.
    vllm.platforms.vllm_version_matches_substr = lambda word: False
    from vllm.platforms.cuda import CudaPlatformBase
    from vllm.platforms.interface import DeviceCapability
    from vllm.v1.attention.backends.registry import AttentionBackendEnum as Backend

    class PretendGpu(CudaPlatformBase):
        device_type = "meta"
        get_device_capability = returning(DeviceCapability(*CAPABILITY))
        get_device_name = returning("NVIDIA H100")
        get_device_total_memory = returning(MEMORY)
        device_count = returning(16)
        num_compute_units = returning(COMPUTE_UNITS)
        current_device = returning("meta")
        is_pin_memory_available = returning(False)
        get_vit_attn_backend = returning(Backend.TORCH_SDPA)

        @classmethod
        def get_attn_backend_cls(
            cls, selected_backend: Any, attn_selector_config: Any, num_heads: int | None = None
        ) -> str:
            if selected_backend:
                return selected_backend.get_path()
            if attn_selector_config.use_sparse:
                return Backend.FLASHMLA_SPARSE.get_path()
            if attn_selector_config.use_mla:
                return Backend.TRITON_MLA.get_path()
            return Backend.TRITON_ATTN.get_path()

    platform = vllm.platforms._current_platform = vllm.platforms.current_platform = PretendGpu()
    # Modules that are already imported still hold the old platform.
    for name, module in list(sys.modules.items()):
        if name.startswith("vllm") and "current_platform" in vars(module):
            module.current_platform = platform


def _replace_cuda() -> None:
    major, minor = CAPABILITY
    properties = types.SimpleNamespace(
        major=major, minor=minor, multi_processor_count=COMPUTE_UNITS, total_memory=MEMORY
    )
    for name in ("Stream", "Event", "current_stream"):
        setattr(torch.cuda, name, type(name, (), {"__init__": returning(None)}))
    torch.cuda.get_device_capability = lambda *args: CAPABILITY
    torch.cuda.get_device_properties = lambda *args: properties
    torch.cuda.current_device = torch.accelerator.current_device_index = lambda: "meta"
    torch.accelerator.empty_cache = lambda: None


def _quieten_layers() -> None:
    import vllm.engine.arg_utils  # noqa: F401  (the layers import each other in a circle)
    from vllm.model_executor.layers import sparse_attn_indexer
    from vllm.model_executor.layers.fused_moe.expert_map_manager import ExpertMapManager
    from vllm.model_executor.models import registry
    from vllm.v1.worker.workspace import init_workspace_manager

    sparse_attn_indexer.has_deep_gemm = lambda: True
    ExpertMapManager.get_compressed_map_string = returning("")  # a log line reads a meta tensor
    # A subprocess would lack these patches.
    registry._run_in_subprocess = lambda inspect: inspect()
    init_workspace_manager(torch.device("meta"))


def _read_meta_tensors_as_ones() -> None:
    """Make meta tensors read as ones.

    Some layers read back a constant that they have just made, such as ALiBi's slopes.
    """

    def from_ones(read: Any) -> Any:
        def method(tensor: torch.Tensor) -> Any:
            return read(torch.ones_like(tensor, device="cpu") if tensor.is_meta else tensor)

        return method

    for name in ("item", "tolist", "cpu"):
        setattr(torch.Tensor, name, from_ones(getattr(torch._C.TensorBase, name)))


def _stand_in_for_remote_configs() -> None:
    import transformers

    for model_type in REMOTE_CONFIGS:
        plain = type("RemoteConfig", (transformers.PreTrainedConfig,), {"model_type": model_type})
        transformers.AutoConfig.register(model_type, plain)


def join_groups(tp: int, dp: int) -> None:
    """Replace vLLM's process groups with mocks in which this process is the first rank."""
    from vllm.distributed import parallel_state

    sizes = {"_TP": tp, "_ETP": tp, "_DP": dp, "_EP": tp * dp, "_WORLD": tp * dp}
    for name, size in (dict.fromkeys(("_PP", "_DCP", "_PCP", "_EPLB"), 1) | sizes).items():
        group = MagicMock(
            world_size=size,
            rank=0,
            rank_in_group=0,
            local_rank=0,
            is_first_rank=True,
            is_last_rank=True,
            device_group=MagicMock(size=lambda size=size: size, rank=lambda: 0),
            device_communicator=None,
        )
        setattr(parallel_state, name, group)


def without_adapter_kernels(model: torch.nn.Module) -> None:
    """Mock the kernels for LoRA's layers, which vLLM chooses only once real weights are loaded."""
    from vllm.lora import model_manager
    from vllm.lora.layers import fused_moe

    model_manager.get_punica_wrapper = MagicMock()
    fused_moe.FusedMoEModularMethod = MagicMock()
    fused_moe.FusedMoEWithLoRA.set_mapping = returning(None)
    for module in model.modules():
        if experts := getattr(module, "routed_experts", None):
            method = MagicMock(is_monolithic=False)
            method.moe_kernel.impl.__class__ = fused_moe.FusedMoEKernelModularImpl
            vars(experts)["quant_method"] = method
            experts._ensure_moe_quant_config_init = module._replace_quant_method = MagicMock()
