"""Test which model classes `prepare` has vLLM inspect."""

import json
from pathlib import Path

import pytest

from support.planning import run
from support.trees import tree

# This is laid out as vLLM 0.35, whose models below vllm.models choose their class by the device.
REGISTRY = {
    "torch/__init__.py": "class version: cuda = '13.0'",
    "vllm/plugins.py": "def load_general_plugins(): pass",
    "vllm/models/new.py": "class ByDevice: pass",
    "vllm/model_executor/models/old.py": "from vllm.models.new import ByDevice\n"
    "class Common: pass\nclass Derived(ByDevice): pass",
    "vllm/model_executor/models/registry.py": """
import importlib, os, pathlib

class Lazy:
    def __init__(self, module_name, class_name):
        self.module_name, self.class_name = module_name, class_name
    def load_model_cls(self):
        return getattr(importlib.import_module(self.module_name), self.class_name)
    def _get_cache_filename(self):
        return f"{self.class_name}.json"
    def inspect_model_cls(self):
        folder = pathlib.Path(os.environ["VLLM_CACHE_ROOT"], "modelinfos")
        folder.mkdir(exist_ok=True)
        (folder / self._get_cache_filename()).write_text("{}")

class ModelRegistry:
    models = {name: Lazy("vllm.model_executor.models.old", name) for name in ("Common", "Derived")}
    models["ByDevice"] = Lazy("vllm.models.new", "ByDevice")
""",
}


@pytest.mark.parametrize(
    ("device", "saved"), [("", ["Common"]), ("cuda", ["ByDevice", "Common", "Derived"])]
)
def test_prepare_with_no_device_skips_the_classes_that_depend_on_one(
    startable_env, startable_site, device, saved
):
    tree(
        startable_site,
        REGISTRY | {"vllm/platforms.py": f"class current_platform: device_type = {device!r}"},
    )
    run("prepare", env=startable_env)
    (folder,) = Path(startable_env["PREFLIGHT_RECORDS"]).glob("*.modelinfos")
    assert sorted(path.stem for path in folder.glob("*.json")) == saved
    assert sorted(json.loads((folder / "index").read_text())) == saved
