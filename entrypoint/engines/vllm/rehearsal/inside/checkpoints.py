"""Read the names, shapes and types in a weight file, and none of its data."""

from typing import Any

import safetensors
import safetensors.torch
import torch

from . import failure, launcher
from .tensors import META

_open_with_data, _load_with_data = safetensors.safe_open, torch.load


def _named(tensor: Any, name: str) -> Any:
    setattr(tensor, failure.TENSOR_NAME, name)
    if launcher.stage() == "model":
        launcher.enter("tensors")
    return tensor


class HeadersOnly:
    """This takes the place of `safe_open`, which still checks the file."""

    @failure.transparent
    def __init__(self, filename: Any, *args: Any, **settings: Any) -> None:
        self.file: Any = _open_with_data(filename, framework="numpy")

    def __enter__(self) -> "HeadersOnly":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)

    def get_tensor(self, name: str) -> Any:
        entry = self.file.get_slice(name)
        dtype = safetensors.torch._getdtype(entry.get_dtype())
        return _named(torch.empty(entry.get_shape(), dtype=dtype, device=META), name)

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self.file.offset_keys()}


def _load_pickle(file: Any, *args: Any, **settings: Any) -> Any:
    """Load one of torch's own files. Torch reads no data for tensors that go to the meta device."""
    loaded = _load_with_data(file, **{**settings, "map_location": META})
    for name, value in loaded.items() if isinstance(loaded, dict) else ():
        if isinstance(value, torch.Tensor):
            _named(value, name)
    return loaded


def pretend() -> None:
    for module in (safetensors, safetensors.torch):
        vars(module)["safe_open"] = HeadersOnly
    torch.load = _load_pickle
