"""This small package is laid out as vLLM, and reports its imports when it is started."""

import json
import sys

from support.models import model
from support.planning import run

# This engine reports what it imported, and whether each module already had bytecode.
ENGINE = f"""#!{sys.executable}
import importlib.util, os, sys
names = ("vllm", "json", "library")
paths = {{name: importlib.util.find_spec(name).cached for name in names}}
found = {{name: os.path.exists(at) and os.path.getsize(at) > 16 for name, at in paths.items()}}
import json, library, vllm.engine.arg_utils
answer = vllm.engine.arg_utils.answer
print(json.dumps({{"found": found, "answer": answer, "env": dict(os.environ)}}))
"""
STARTABLE_PACKAGE = {
    "vllm/__init__.py": "",
    "vllm/engine/__init__.py": "",
    "vllm/engine/arg_utils.py": "def unused():\n    import lazy\n" + "answer = 42\n" * 100,
    "vllm-0.32.0+cpu.dist-info/METADATA": "Name: vllm\nVersion: 0.32.0+cpu",
    "library/__init__.py": "",
    "torch/__init__.py": "",
    "torch/version.py": "",
    "lazy/__init__.py": "",
    "lazy/tests/test_it.py": "",
    "unrelated/__init__.py": "",
}


def start(env):
    result = run(model(), env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) | {"log": result.stderr}
