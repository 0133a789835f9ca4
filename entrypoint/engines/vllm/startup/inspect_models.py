"""Make vLLM inspect and cache every model class. `prepare` runs this with vLLM's interpreter."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

COMMON_MODELS, MODELS_BY_DEVICE = "vllm.model_executor.models.", "vllm.models."


def caching_registry() -> Any:
    """Return vLLM's model registry, or None before 0.11, where it does not cache inspections."""
    try:
        registry = import_module("vllm.model_executor.models.registry")
    except ModuleNotFoundError:
        return None
    with open(registry.__file__ or "", "rb") as source:
        return registry if b"modelinfos" in source.read() else None


def has_device() -> bool:
    return bool(import_module("vllm.platforms").current_platform.device_type)


def is_the_same_on_every_device(model: Any) -> bool:
    """Return whether the model's class does not depend on the device.

    Outside vLLM's common folder of models, a module may choose its class by the device. If it sees
    no device it can choose a stub, and vLLM would later trust that stub's answers.
    """
    if not getattr(model, "module_name", "").startswith(COMMON_MODELS):
        return False
    ancestors = model.load_model_cls().__mro__
    return not any(each.__module__.startswith(MODELS_BY_DEVICE) for each in ancestors)


def inspect_all(registry: Any) -> dict[str, str | None]:
    """Map each architecture to the file that vLLM wrote for it, or to None if it wrote none."""
    import_module("vllm.plugins").load_general_plugins()
    # vLLM starts a process for each class to keep CUDA out of the server. This script is not a
    # server, so it inspects them all in its own process.
    registry._run_in_subprocess = lambda inspect: inspect()
    files: dict[str, str | None] = dict.fromkeys(registry.ModelRegistry.models)
    for architecture, model in registry.ModelRegistry.models.items():
        # The class may need a library or a GPU that is absent.
        with contextlib.suppress(Exception, SystemExit):
            if has_device() or is_the_same_on_every_device(model):
                model.inspect_model_cls()
                files[architecture] = model._get_cache_filename()
    return files


def main(out: str) -> NoReturn:
    registry = caching_registry()
    # If vLLM sees no device, it loads NVIDIA's classes, which suit only a CUDA build.
    can_inspect = registry and (has_device() or import_module("torch").version.cuda)
    with open(out, "w") as file:
        json.dump(inspect_all(registry) if can_inspect else {}, file)
    os._exit(0)  # vLLM's imports may have left threads running.


if __name__ == "__main__":
    del sys.path[0]  # This folder's modules must not hide the engine's.
    main(sys.argv[1])
