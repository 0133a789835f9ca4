"""Run by vLLM's own interpreter: have it inspect every model class, which it then caches."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from importlib import import_module
from typing import Any, NoReturn


def caching_registry() -> Any:
    """None before 0.11, which has no such cache."""
    try:
        registry = import_module("vllm.model_executor.models.registry")
    except ModuleNotFoundError:
        return None
    with open(registry.__file__ or "", "rb") as source:
        return registry if b"modelinfos" in source.read() else None


def loads_its_devices_classes() -> bool:
    """Some models have a class for each kind of device. With none in sight, NVIDIA's is loaded."""
    has_device = import_module("vllm.platforms").current_platform.device_type
    return bool(has_device or import_module("torch").version.cuda)


def inspect_all(registry: Any) -> int:
    import_module("vllm.plugins").load_general_plugins()
    # vLLM starts a process for each class, to keep CUDA out of the server. This is no server.
    registry._run_in_subprocess = lambda inspect: inspect()
    models = {repr(model): model for model in registry.ModelRegistry.models.values()}
    for model in models.values():
        with contextlib.suppress(Exception, SystemExit):  # it needs a library, or a GPU
            model.inspect_model_cls()
    return len(models)


def main(out: str) -> NoReturn:
    registry = caching_registry()
    classes = inspect_all(registry) if registry and loads_its_devices_classes() else 0
    with open(out, "w") as file:
        json.dump(classes, file)
    os._exit(0)  # vLLM's imports may have left threads


if __name__ == "__main__":
    del sys.path[0]  # this folder's modules must not hide the engine's
    main(sys.argv[1])
